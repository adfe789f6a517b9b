"""Exact empirical risk minimisation: optimal trees, and linear rules of least 0-1 loss."""
