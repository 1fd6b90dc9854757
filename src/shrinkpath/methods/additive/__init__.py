"""Additive models: ridge regression on curves and their products, with a penalty per term."""
