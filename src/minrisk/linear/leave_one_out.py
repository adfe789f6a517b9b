"""Ridge regression's leave-one-out risk at every strength, from one eigendecomposition.

A row's error without it is its residual over one less its leverage.
"""

import numpy as np

from minrisk.core.executor import run_aside, run_tasks
from minrisk.core.risk import mean_and_se
from minrisk.core.typing import Array
from minrisk.linear.blocks import Block
from minrisk.linear.path import Path
from minrisk.linear.problem import Problem
from minrisk.linear.ridge import Solution

_CELLS_AT_ONCE = 1 << 20


def leave_one_out_path(problem: Problem, strengths: Array) -> Path:
    design, weights = problem.design, problem.row_weights
    null = problem.null_coefficients()
    response = problem.loss.response[: len(design)] - null[0]
    gram = design.gram(weights)
    means = gram[0, 1:] / gram[0, 0]
    centred = gram[1:, 1:] - np.outer(means, gram[0, 1:])
    spreads, axes = run_aside(lambda: np.linalg.eigh(centred), len(gram) ** 3 / 100)
    axes = np.ascontiguousarray(np.r_[-means[None] @ axes, axes])  # they centre the terms too
    shrinkings = 1 / (np.maximum(spreads, 0) + strengths[:, None])
    along_axes = shrinkings * (design.sums((weights * response)[None]).T @ axes)
    losses = np.empty((len(strengths), len(design)))

    def assess(block: Block) -> None:
        turned = block.scores(axes)[:, : len(block.dense)]
        residuals = response[block.rows] - along_axes @ turned
        squares = np.square(turned, out=turned)
        leverages = weights[block.rows] * (1 / gram[0, 0] + shrinkings @ squares)
        losses[:, block.rows] = (residuals / np.maximum(1 - leverages, 1e-12)) ** 2

    blocks = design.in_blocks_of(_CELLS_AT_ONCE // design.n_terms)
    work = design.cost * design.n_terms / 16
    run_tasks(assess, blocks, n_jobs=design.n_jobs, work=work, label="Tuning")
    risks, ses = zip(*(mean_and_se(each, weights) for each in losses), strict=True)
    solutions = [Solution(null + axes @ each[:, None], gram) for each in along_axes]
    return Path(list(risks), list(ses), list(risks), solutions)
