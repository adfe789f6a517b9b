"""From scores to means, losses and gradients, eight rows at a time.

The kernels for one output make a single pass over a block of the design. They finish its `scores`
with the dense terms, note the `means`, turn the scores into gradients, add Xᵀ·gradients to `sums`,
and return the weighted loss.
"""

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
def two_classes(
    dense: Array,
    coefficients: Array,
    scores: Array,
    labels: Array,
    weights: Array,
    means: Array,
    sums: Array,
) -> float:
    losses = simd.filled(0.0)
    for start in range(0, len(dense), TILE):
        tile = dense[start : start + TILE]
        end = min(start + TILE, len(dense))
        dense_products.add_scores(tile, coefficients, scores[start:])
        for i in range(start, end, LANES):  # short loops let more rows overlap
            store(means, i, exp(simd.minimum(load(scores, i), 0.0 - load(scores, i))))
        for i in range(start, end, LANES):
            losses += _finish_two_classes(i, scores, labels, weights, means)
        dense_products.add_sums(tile, scores[start:], sums)
    return simd.total(losses)


@inlined
def _finish_two_classes(
    i: int, scores: Array, labels: Array, weights: Array, means: Array
) -> Vector:
    """`means` comes with the odds of the less likely class."""
    score = load(scores, i)
    odds = load(means, i)
    label = load(labels, i)
    weight = load(weights, i)
    mean = where(score > 0.0, 1.0, odds) / (1.0 + odds)
    store(means, i, mean)
    store(scores, i, weight * (mean - label))
    return weight * (where(score > 0.0, score, 0.0) - label * score + log(1.0 + odds))


@kernel
def squared_errors(
    dense: Array,
    coefficients: Array,
    scores: Array,
    response: Array,
    weights: Array,
    means: Array,
    sums: Array,
) -> float:
    losses = simd.filled(0.0)
    for start in range(0, len(dense), TILE):
        tile = dense[start : start + TILE]
        dense_products.add_scores(tile, coefficients, scores[start:])
        for i in range(start, start + len(tile), LANES):
            errors = load(scores, i) - load(response, i)
            store(means, i, load(scores, i))
            store(scores, i, errors * load(weights, i))
            losses = simd.multiply_add(errors, load(scores, i), losses)
        dense_products.add_sums(tile, scores[start:], sums)
    return simd.total(losses) / 2


@kernel
def counts(
    dense: Array,
    coefficients: Array,
    scores: Array,
    response: Array,
    log_response: Array,
    weights: Array,
    means: Array,
    sums: Array,
) -> float:
    """The loss is half the Poisson deviance."""
    losses = simd.filled(0.0)
    for start in range(0, len(dense), TILE):
        tile = dense[start : start + TILE]
        dense_products.add_scores(tile, coefficients, scores[start:])
        for i in range(start, start + len(tile), LANES):
            score = simd.minimum(load(scores, i), simd.filled(GREATEST_LOG_MEAN))
            mean, count, weight = exp(score), load(response, i), load(weights, i)
            store(means, i, mean)
            store(scores, i, weight * (mean - count))
            losses += weight * (mean - count + count * (load(log_response, i) - score))
        dense_products.add_sums(tile, scores[start:], sums)
    return simd.total(losses)
