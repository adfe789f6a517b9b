"""The base estimators, the baselines and the tuning loop."""
