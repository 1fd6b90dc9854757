"""Frames to numbers: column types and terms."""
