"""What every method shares: costs, risk, folds, compilation, threads and progress."""
