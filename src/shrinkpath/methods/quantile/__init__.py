"""Quantile regression, solved exactly as a linear programme."""
