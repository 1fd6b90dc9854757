"""What the data shows about how far a comparison's figure can be trusted.

Each check measures held-out errors under another reading of the table. Those in `folds` run first
and choose the folds. The others judge the result.
"""
