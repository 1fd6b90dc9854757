"""What to fit, and the one function that fits it."""
