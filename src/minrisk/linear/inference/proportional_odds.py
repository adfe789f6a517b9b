"""The score test that every threshold of an ordinal model has the same slopes.

The alternative gives each threshold its own. One step of Fisher scoring from the fit estimates how
they differ, and the statistic is Wald's for those differences. With the model's covariance that is
Rao's score statistic, and with the sandwich the generalised one.
"""

import numpy as np
from scipy.special import log_expit

from minrisk.core.typing import Array
from minrisk.core.weighting import SAMPLING
from minrisk.linear.design.matrix import Design
from minrisk.linear.inference.covariance import sum_of_outer_products
from minrisk.linear.inference.joint_tests import quadratic_form
from minrisk.linear.solvers.cholesky import Cholesky
from minrisk.linear.solvers.ordinal_problem import log_probabilities
from minrisk.linear.solvers.problem import places_of
from minrisk.tables.dataset import Dataset

#: If the alternative has more coefficients than this, there is no test.
MOST_COEFFICIENTS = 1000


def score_statistic(
    design: Design, terms: Array, scores: Array, ranks: Array, data: Dataset
) -> float:
    """`scores` are rows × thresholds of log odds, and `terms` are those that were estimated."""
    n_thresholds = scores.shape[1]
    log_densities = (log_expit(scores) + log_expit(-scores)).T
    log_shares = log_probabilities(scores).T
    # How fast a threshold's score raises the log probability of the class above, and lowers that
    # of the class below.
    up, down = np.exp(log_densities - log_shares[1:]), np.exp(log_densities - log_shares[:-1])
    thresholds = np.arange(n_thresholds)[:, None]
    slopes = data.weights * (up * (ranks == thresholds + 1) - down * (ranks == thresholds))

    densities = data.weights * np.exp(log_densities)
    weights = np.r_[densities * (up + down), densities[1:] * up[:-1]]
    grams = design.grams(lambda rows: weights[:, rows], len(weights))
    information = np.zeros((design.n_terms, n_thresholds) * 2)
    each, later = np.arange(n_thresholds), np.arange(1, n_thresholds)
    information[:, each, :, each] = grams[:n_thresholds]
    between = -grams[n_thresholds:]
    information[:, later, :, later - 1] = information[:, later - 1, :, later] = between
    size = design.n_terms * n_thresholds
    inverse = Cholesky(information.reshape(size, size), places_of(terms, n_thresholds)).inverse()

    differences = np.kron(np.eye(design.n_terms)[terms[1:]], np.diff(np.eye(n_thresholds), axis=0))
    influence = differences @ inverse
    estimates = influence @ design.sums(slopes).ravel()
    if data.groups is None and data.weighting != SAMPLING:
        return quadratic_form(estimates, influence @ differences.T)
    meat = sum_of_outer_products(design, slopes, data.units)
    return quadratic_form(estimates, influence @ meat @ influence.T)
