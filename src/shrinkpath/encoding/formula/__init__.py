"""Model formulas in R's notation. They are parsed, and never evaluated as code."""
