"""The kinds of term, each of which turns some inputs into some of a model's columns."""
