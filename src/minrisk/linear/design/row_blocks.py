"""Some rows of a design matrix X, and the products that fitting takes of them.

Coefficients are terms × outputs. What belongs to rows is outputs × rows, so that a kernel can take
eight rows at a time.
"""

import functools
from typing import NamedTuple

import numpy as np

from minrisk.core.typing import Array
from minrisk.linear.design import dense_products, sparse_products
from minrisk.linear.design.dense_products import whole_vectors
from minrisk.linear.design.sparse_products import SparseRows

_CELLS_IN_CACHE = 1 << 15


#: `np.tril_indices` takes as long as a small table's whole pass.
lower_pairs = functools.lru_cache(8)(np.tril_indices)


def pair_products(factors: Array, weights: Array) -> Array:
    """In the order of `lower_pairs`."""
    out = np.empty((len(factors) * (len(factors) + 1) // 2, len(weights)))
    dense_products.multiply_pairs(np.ascontiguousarray(factors), weights, out)
    return out


class Block(NamedTuple):
    rows: slice
    dense: Array
    sparse: SparseRows | None

    def scores(self, coefficients: Array) -> Array:
        """X·coefficients, with zeros after it up to a whole number of vectors."""
        n_rows, n_dense = self.dense.shape
        out = np.empty((coefficients.shape[1], whole_vectors(n_rows)))
        out[:, n_rows:] = 0
        np.matmul(coefficients[:n_dense].T, self.dense.T, out=out[:, :n_rows])
        self.add_sparse_scores(coefficients, out)
        return out

    def add_sparse_scores(self, coefficients: Array, scores: Array) -> None:
        if self.sparse:
            sparse_products.add_scores(self.sparse, coefficients[self.dense.shape[1] :], scores)

    def add_sums(self, amounts: Array, sums: Array, is_squared: bool = False) -> None:
        """Add Xᵀ·amounts, or the same with X's entries squared."""
        n_rows, n_dense = self.dense.shape
        sums[:n_dense] += (amounts[:, :n_rows] @ (self.dense**2 if is_squared else self.dense)).T
        self.add_sparse_sums(amounts, sums, is_squared)

    def add_sparse_sums(self, amounts: Array, sums: Array, is_squared: bool = False) -> None:
        if self.sparse:
            sparse_products.add_sums(self.sparse, amounts, is_squared, sums[self.dense.shape[1] :])

    def add_lower_grams(self, weights: Array, grams: Array) -> None:
        """Add at least the lower triangle of Xᵀ·diag(w)·X, for each row w ≥ 0 of `weights`.

        `grams` is padded both ways to whole vectors.
        """
        n_dense = self.dense.shape[1]
        if len(weights) > 2 * n_dense:  # each product of two terms then serves many matrices
            products = pair_products(self.dense.T, np.ones(len(self.dense)))
            grams[:, *lower_pairs(n_dense)] += weights @ products.T
        else:
            strips = dense_products.room_for_strips(n_dense)
            dense_products.add_lower_grams(self.dense, weights, strips, grams)
        if self.sparse:
            sparse_products.add_lower_grams(self.sparse, self.dense, weights, grams)

    def quadratic_forms(self, matrices: Array) -> Array:
        """xᵀMx, for each of these symmetric matrices M and each row x."""
        n_rows, n_dense = self.dense.shape
        out = np.empty((len(matrices), n_rows))
        for rows in self._chunks(n_dense):
            for matrix, forms in zip(matrices, out, strict=True):
                mapped = self.dense[rows] @ matrix[:n_dense, :n_dense]
                np.einsum("ij,ij->i", mapped, self.dense[rows], out=forms[rows])
        if self.sparse:
            sparse_products.add_quadratic_forms(self.sparse, self.dense, matrices, out)
        return out

    def _chunks(self, width: int) -> list[slice]:
        size = max(256, _CELLS_IN_CACHE // width)
        n_rows = len(self.dense)
        return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]
