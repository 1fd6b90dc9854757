"""Work across many fits of any estimator."""
