"""Finds terms that earlier ones already account for, which R calls aliased."""

import numpy as np

from minrisk.core.compiled.elimination import eliminate
from minrisk.core.typing import Array
from minrisk.linear.solvers.cholesky import Cholesky

#: A term is aliased if the earlier ones leave less than this share of its sum of squares.
_ALIASED = 1e-11


def independent_terms(gram: Array, candidates: Array) -> Array:
    """Those of these terms, taken in their order, that are not aliased."""
    if Cholesky(gram, candidates).least_pivot > _ALIASED:
        return candidates
    left = gram[np.ix_(candidates, candidates)]
    eliminate(left, left.diagonal() * _ALIASED)
    return candidates[np.isfinite(left.diagonal())]
