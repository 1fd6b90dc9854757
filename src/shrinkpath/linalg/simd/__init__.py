"""The only code that emits vector instructions."""
