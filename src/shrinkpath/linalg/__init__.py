"""Factors and their updates."""
