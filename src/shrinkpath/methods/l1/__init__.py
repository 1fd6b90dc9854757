"""The solvers behind LAR, the lasso and the elastic net."""
