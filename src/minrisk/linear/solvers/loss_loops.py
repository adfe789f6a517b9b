"""From scores to means, losses and gradients, eight rows at a time."""

import numpy as np

from minrisk.core.compiled import simd
from minrisk.core.compiled.exp_log import exp, log
from minrisk.core.compiled.jit import inlined, kernel, unsigned
from minrisk.core.compiled.simd import LANES, Vector, load, store, where
from minrisk.core.typing import Array
from minrisk.linear.design import dense_products
from minrisk.linear.design.dense_products import TILE

#: A mean is held below the exponential of this, so that its losses can be squared and summed.
GREATEST_LOG_MEAN = 170.0
SQUARED_ERRORS, TWO_CLASSES, COUNTS = range(3)


@kernel
def many_classes(
    scores: Array, start: int, labels: Array, weights: Array, is_symmetric: bool, means: Array
) -> float:
    """Note the means of the rows from `start`, turn `scores` into gradients, and sum the losses.

    It takes a fit for each row of `weights`, whose scores come in turn within each output. A row's
    means are then averaged over the fits that it weighs in.
    """
    first_label, n_fits = 0.0 if is_symmetric else 1.0, len(weights)
    losses = simd.filled(0.0)
    for i in range(0, scores.shape[1], LANES):
        label, all_weight = load(labels, start + i), simd.filled(0.0)
        for fit in range(n_fits):
            all_weight += load(weights[fit], start + i)
        per_weight = 1.0 / all_weight
        for fit in range(n_fits):
            weight = load(weights[fit], start + i)
            top, own = simd.filled(-np.inf if is_symmetric else 0.0), simd.filled(0.0)
            for k in range(len(means)):
                score = load(scores[unsigned(k * n_fits + fit)], i)
                top = simd.maximum(top, score)
                own = where(label == first_label + k, score, own)
            total = simd.filled(0.0) if is_symmetric else exp(0.0 - top)
            for k in range(len(means)):
                line = scores[unsigned(k * n_fits + fit)]
                odds = exp(load(line, i) - top)
                store(line, i, odds)
                total += odds
            losses += weight * (top - own + log(total))
            share = where(weight == all_weight, 1.0, weight * per_weight)
            for k in range(len(means)):
                line = scores[unsigned(k * n_fits + fit)]
                mean = load(line, i) * (1.0 / total)
                before = load(means[k], start + i) if fit else simd.filled(0.0)
                store(means[k], start + i, where(share == 1.0, mean, before + share * mean))
                store(line, i, weight * where(label == first_label + k, mean - 1.0, mean))
    return simd.total(losses)


@kernel
def one_output(
    family: int,
    dense: Array,
    coefficients: Array,
    scores: Array,
    response: Array,
    log_response: Array,
    weights: Array,
    means: Array,
    sums: Array,
) -> float:
    """A single pass over a block of the design, which returns its weighted loss.

    It finishes `scores` with the dense terms, notes the `means`, turns the scores into gradients,
    and adds Xᵀ·gradients to `sums`. Only counts use `log_response`.
    """
    losses = simd.filled(0.0)
    for start in range(0, len(dense), TILE):
        tile = dense[start : start + TILE]
        dense_products.add_scores(tile, coefficients, scores[start:])
        if family != SQUARED_ERRORS:  # two short loops let more rows overlap
            for i in range(start, start + len(tile), LANES):
                store(means, i, exp(_exponent(family, load(scores, i))))
        for i in range(start, start + len(tile), LANES):
            score, actual = load(scores, i), load(response, i)
            if family == TWO_CLASSES:
                odds = load(means, i)
                mean = where(score > 0.0, 1.0, odds) / (1.0 + odds)
                loss = where(score > 0.0, score, 0.0) - actual * score + log(1.0 + odds)
            elif family == COUNTS:  # half the deviance
                mean = load(means, i)
                loss = mean - actual + actual * (load(log_response, i) - _exponent(family, score))
            else:
                mean, loss = score, (score - actual) * (score - actual) * 0.5
            store(means, i, mean)
            store(scores, i, load(weights, i) * (mean - actual))
            losses += load(weights, i) * loss
        dense_products.add_sums(tile, scores[start:], sums)
    return simd.total(losses)


@inlined
def _exponent(family: int, score: Vector) -> Vector:
    """The log of a count's mean, or of the odds of the less likely class."""
    return simd.minimum(score, simd.filled(GREATEST_LOG_MEAN) if family == COUNTS else 0.0 - score)
