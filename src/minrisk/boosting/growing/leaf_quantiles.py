"""For the absolute and quantile losses, a leaf's best value is a quantile of its residuals."""

from minrisk.boosting.growing.constraints import bound_children
from minrisk.boosting.growing.record_types import FITTED, Rows, Workspace, mixed
from minrisk.core.compiled.jit import inlined, kernel
from minrisk.core.typing import Array


@inlined
def set_quantiles(
    rows: Rows, level: float, nodes: Array, directions: Array, work: Workspace
) -> None:
    for place in range(len(nodes) - 1, -1, -1):
        node = nodes[place]
        if node.left:  # it serves only to place the bounds
            node.value = (nodes[node.left].value + nodes[node.left + 1].value) / 2
            continue
        count = 0
        for ranges in work.ranges:
            for row in work.order[FITTED, ranges[place, FITTED, 0] : ranges[place, FITTED, 1]]:
                rows.residuals[0, count] = rows.targets[row] - rows.scores[0, row]
                rows.residuals[1, count] = rows.weights[row]
                count += 1
        node.value = weighted_quantile(rows.residuals[0, :count], rows.residuals[1, :count], level)
    for place in range(len(nodes)):
        if nodes[place].left:
            bound_children(nodes, place, directions[nodes[place].feature])


@kernel
def weighted_quantile(values: Array, weights: Array, level: float) -> float:
    """The least value with that share of the weight at or below it. It overwrites both arrays."""
    wanted, count, pivot = 0.0, len(values), 0.0
    for i in range(count):
        wanted += level * weights[i]
    wanted *= 1 - 1e-12  # so that rounding does not decide a tie
    while count:
        pivot, below, equal = values[mixed(count) % count], 0.0, 0.0
        for i in range(count):
            below += weights[i] * (values[i] < pivot)
            equal += weights[i] * (values[i] == pivot)
        if below < wanted <= below + equal:
            break
        sign = 1.0 if wanted <= below else -1.0
        wanted -= (below + equal) * (sign < 0)
        n_kept = 0
        for i in range(count):
            value = values[i]
            values[n_kept], weights[n_kept] = value, weights[i]
            n_kept += sign * value < sign * pivot
        count = n_kept
    return pivot
