"""The algorithms that several penalised methods share."""
