"""Figures. Each function draws on `ax`, or on a new pyplot figure, and returns the figure."""

from minrisk.plot.classifier_diagnostics import calibration, confusion, gains, roc
from minrisk.plot.comparison_and_bootstrap import bootstrap, comparison
from minrisk.plot.importance_and_effects import effects, importance
from minrisk.plot.regions_and_bands import bands, regions
from minrisk.plot.trees import tree
from minrisk.plot.tuning_and_coefficients import importances, odds_ratios, pruning, tuning

__all__ = [
    "bands",
    "bootstrap",
    "calibration",
    "comparison",
    "confusion",
    "effects",
    "gains",
    "importance",
    "importances",
    "odds_ratios",
    "pruning",
    "regions",
    "roc",
    "tree",
    "tuning",
]
