"""The centred, scaled, weighted problem that every method solves."""
