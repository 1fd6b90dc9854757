"""A module per method: a design goes in and a path comes out."""
