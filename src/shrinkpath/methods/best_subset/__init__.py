"""Exact best-subset search."""
