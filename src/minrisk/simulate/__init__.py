"""Problems whose truth is known, and checks of the theory against them."""

from minrisk.forests.centred import CentredForestRegressor
from minrisk.simulate.check_registry import CHECKS, check
from minrisk.simulate.check_results import Finding
from minrisk.simulate.problems import ClassificationProblem, RegressionProblem
from minrisk.simulate.standard_problems import additive, friedman, gaussian_mixture, sparse, xor

__all__ = [
    "CHECKS",
    "CentredForestRegressor",
    "ClassificationProblem",
    "Finding",
    "RegressionProblem",
    "additive",
    "check",
    "friedman",
    "gaussian_mixture",
    "sparse",
    "xor",
]
