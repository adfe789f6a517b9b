"""The design matrix: an intercept and the dense terms, beside the sparse ones."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse

from minrisk.core.compiled.simd import LANES
from minrisk.core.running.executor import run_tasks, stop_flag
from minrisk.core.typing import Array
from minrisk.linear.design.dense_products import mirror_lower, whole_vectors
from minrisk.linear.design.row_blocks import Block
from minrisk.linear.design.sparse_products import SparseRows
from minrisk.tables.encoding import Encoding

_CELLS_PER_BLOCK = 1 << 18
_SPARSE_COST, _OUTPUT_COST = 3, 4  # of one stored entry and of one score, in dense cells
_BRIEF = 1e7  # dense cells
_MOST_TASKS, _MOST_CELLS_OF_SUMS = 64, 1 << 18


@dataclasses.dataclass(frozen=True)
class Design:
    dense: Array  # its first column is all ones
    sparse: Any  # SciPy's compressed rows, or None
    n_jobs: int | None
    n_outputs: int = 1  # with more, a block has fewer rows

    @classmethod
    def of(cls, encoding: Encoding, matrix: Any, n_jobs: int | None) -> Design:
        dense = np.empty((matrix.shape[0], 1 + encoding.n_dense))
        encoding.write_dense_terms(matrix, dense, 1, n_jobs)
        dense[:, 0] = 1
        has_sparse = encoding.n_terms > encoding.n_dense
        return cls(dense, encoding.sparse_terms(matrix) if has_sparse else None, n_jobs)

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def n_terms(self) -> int:
        return self.dense.shape[1] + (0 if self.sparse is None else self.sparse.shape[1])

    @property
    def cost(self) -> int:
        """Of one product with a vector, in dense cells."""
        return self.dense.size + (0 if self.sparse is None else _SPARSE_COST * self.sparse.nnz)

    @functools.cached_property
    def on_one_thread(self) -> Design:
        return self if self.n_jobs == 1 else dataclasses.replace(self, n_jobs=1)

    def take(self, rows: Array) -> Design:
        sparse = None if self.sparse is None else self.sparse[rows]
        return dataclasses.replace(self, dense=self.dense.take(rows, axis=0), sparse=sparse)

    def times(self, matrix: Array) -> Array:
        """X·matrix, by BLAS."""
        out = np.empty((len(self), matrix.shape[1]))
        matrix = np.ascontiguousarray(matrix)

        def write(block: Block, _: Array) -> None:
            out[block.rows] = block.scores(matrix)[:, : len(block.dense)].T

        self.sum_blocks(write, (1,), matrix.shape[1] / 4)
        return out

    def sum_rows(self, weights: Any) -> Array:
        """weights·X, for a sparse matrix of weights."""
        dense = weights @ self.dense
        return dense if self.sparse is None else np.c_[dense, (weights @ self.sparse).toarray()]

    def compressed(self) -> Any:
        """All of it as SciPy's compressed rows."""
        parts = [part for part in (self.dense, self.sparse) if part is not None]
        return scipy.sparse.hstack(list(map(scipy.sparse.csr_array, parts)), format="csr")

    @functools.cached_property
    def by_column(self) -> tuple[Array, Array, Array]:
        """Where each term's entries start, their rows, and their values."""
        columns = self.compressed().tocsc()
        return columns.indptr.astype(np.int64), columns.indices.astype(np.uint32), columns.data

    @functools.cached_property
    def sparse_rows(self) -> SparseRows:
        """With no sparse terms, it has no rows."""
        if self.sparse is None:
            return SparseRows(np.zeros(1, np.int64), np.empty(0, np.uint32), np.empty(0))
        terms = self.sparse.indices.astype(np.int32, copy=False).view(np.uint32)
        return SparseRows(self.sparse.indptr.astype(np.int64), terms, self.sparse.data)

    @property
    def _whole(self) -> Block:
        return Block(slice(None), self.dense, None if self.sparse is None else self.sparse_rows)

    @functools.cached_property
    def blocks(self) -> list[Block]:
        """They depend on the design alone, so that no sum depends on the number of threads."""
        n_cells = self.cost + _OUTPUT_COST * len(self) * (self.n_outputs - 1)
        n_blocks = n_cells // _CELLS_PER_BLOCK // 2 * 2 or 1
        return self.in_blocks_of(-(-len(self) // n_blocks))

    def in_blocks_of(self, n_rows: int) -> list[Block]:
        size = LANES * max(16, -(-n_rows // LANES))
        whole = self._whole.sparse
        return [
            Block(
                slice(start, min(start + size, len(self))),
                self.dense[start : start + size],
                whole and whole._replace(starts=whole.starts[start : start + size + 1]),
            )
            for start in range(0, len(self), size)
        ]

    def sum_blocks(
        self,
        add: Callable[[Block, Array], object],
        shape: tuple[int, ...],
        n_products: float,
        most_rows: int | None = None,
    ) -> Array:
        """The total of what `add` adds for each block, which costs about so many products."""
        blocks = self.blocks
        if most_rows and most_rows < len(blocks[0].dense):
            blocks = self.in_blocks_of(most_rows)
        if len(blocks) == 1 and self.cost * n_products < _BRIEF:
            add(blocks[0], only := np.zeros(shape))
            return only

        def sum_share(first: int) -> Array:
            sums, stop = np.zeros(shape), stop_flag()
            for block in blocks[first::n_tasks]:
                if not stop[0]:
                    add(block, sums)
            return sums

        most_tasks = max(2, _MOST_CELLS_OF_SUMS // math.prod(shape) // 2 * 2)
        n_tasks = min(len(blocks), most_tasks, _MOST_TASKS)
        work = self.cost * n_products / 16
        first, *rest = run_tasks(
            sum_share, range(n_tasks), n_jobs=self.n_jobs, work=work, label="Fitting"
        )
        for sums in rest:
            first += sums
        return first

    def sums(self, amounts: Array, is_squared: bool = False) -> Array:
        """Xᵀ·amounts, from outputs × rows."""

        def add(block: Block, sums: Array) -> None:
            block.add_sums(np.ascontiguousarray(amounts[:, block.rows]), sums, is_squared)

        return self.sum_blocks(add, (self.n_terms, len(amounts)), len(amounts))

    def grams(self, weights_in: Callable[[slice], Array], n_grams: int) -> Array:
        """Xᵀ·diag(w)·X for each row w ≥ 0 of weights, which are asked for a block at a time."""

        def add(block: Block, grams: Array) -> None:
            block.add_lower_grams(np.ascontiguousarray(weights_in(block.rows)), grams)

        n_terms = self.n_terms
        shape = n_grams, whole_vectors(n_terms), whole_vectors(n_terms)
        lower = self.sum_blocks(
            add, shape, n_grams * self.gram_products, _CELLS_PER_BLOCK // n_grams
        )
        mirror_lower(lower)
        return np.ascontiguousarray(lower[:, :n_terms, :n_terms])

    @property
    def gram_products(self) -> float:
        """What one Gram matrix costs, in products with a vector."""
        return 2 + self.cost / len(self) / 12

    def gram(self, weights: Array) -> Array:
        return self.grams(lambda rows: weights[None, rows], 1)[0]

    def quadratic_forms(self, matrices: Array) -> Array:
        """Matrices × rows of xᵀMx, for symmetric matrices M."""
        forms = [block.quadratic_forms(matrices) for block in self.blocks]
        return np.hstack([np.empty((len(matrices), 0)), *forms])

    def scores(self, coefficients: Array) -> Array:
        """Rows × outputs. A row's rounding does not depend on the others, as BLAS's would."""
        by_output = np.ascontiguousarray(coefficients[: self.dense.shape[1]].T)
        out = np.einsum("kj,ij->ki", by_output, self.dense, order="C")
        self._whole.add_sparse_scores(np.ascontiguousarray(coefficients), out)
        return out.T
