"""Folds, cross-validation, criteria and the rule that picks one fit from a path."""
