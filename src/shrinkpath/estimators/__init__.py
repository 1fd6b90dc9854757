"""Thin scikit-learn classes: parameters in, named results out."""
