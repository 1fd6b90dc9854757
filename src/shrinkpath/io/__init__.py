"""Files to frames, and results to files."""
