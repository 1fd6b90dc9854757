"""Blocks of rows, from memory, lazy frames and Dask, to a table that a fit can use."""
