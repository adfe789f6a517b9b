"""The jackknife, as far as BCa intervals need it."""

import math

import numpy as np

from minrisk.core.typing import Array


def blocks(members: list[Array], most: int, rng: np.random.Generator) -> tuple[list[Array], Array]:
    """Single units or, if they are too many, random blocks of them; with each one's stratum."""
    size = -(-sum(map(len, members)) // most)
    if len(members) > most // 2:  # strata too many and small to divide
        members = [np.concatenate(members)]
    by_stratum = [
        np.array_split(rng.permutation(each), max(2, len(each) // size))
        for each in members
        if len(each) > 1
    ]
    return [block for each in by_stratum for block in each], np.repeat(
        np.arange(len(by_stratum)), [*map(len, by_stratum)]
    )


def acceleration(changes: Array, strata: Array) -> Array:
    """A sixth of the skewness of the jackknife's influences, for each value of the statistic."""
    values = changes.reshape(len(changes), math.prod(changes.shape[1:]))
    parts = [values[strata == stratum] for stratum in np.unique(strata)]
    influences = np.vstack(
        [values[:0], *((1 - 1 / len(part)) * (part.mean(axis=0) - part) for part in parts)]
    )
    with np.errstate(invalid="ignore"):
        influences /= np.abs(influences).max(axis=0, initial=0)
        return np.nan_to_num((influences**3).sum(axis=0) / (6 * (influences**2).sum(axis=0) ** 1.5))
