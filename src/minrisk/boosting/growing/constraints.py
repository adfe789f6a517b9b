"""What a node may split on, and the limits that monotone columns put on its value."""

from minrisk.boosting.growing.record_types import ALWAYS, BinnedTable, Constraints, Workspace, mixed
from minrisk.core.compiled.jit import inlined, subroutine, unsigned
from minrisk.core.typing import Array, Record


@subroutine
def choose_features(
    table: BinnedTable,
    constraints: Constraints,
    nodes: Array,
    place: int,
    side: int,
    settings: Record,
    work: Workspace,
) -> None:
    """Draw the node's columns among those that its branch allows, and the thresholds to try."""
    is_allowed, order, state = work.is_allowed[0], work.column_order, work.state[0]
    _allow_columns(
        table.features, constraints.interactions, nodes, place, settings, work.is_allowed
    )
    n_allowed = 0
    for column in range(len(order)):
        order[unsigned(n_allowed)] = column
        n_allowed += is_allowed[column]
    for n_left in range(n_allowed, settings.n_drawn, -1):  # strike out the columns not drawn
        state.random += 1
        struck = unsigned(((mixed(state.random) >> 32) * n_left) >> 31)
        is_allowed[order[struck]], order[struck] = False, order[n_left - 1]
    rates, phases = work.rates[side], work.phases[side]
    for feature in range(len(rates)):
        rates[feature] = (
            constraints.threshold_rates[feature] * is_allowed[table.features[feature].column]
        )
        if constraints.threshold_rates[feature] < ALWAYS:
            state.random += 1
            phases[feature] = mixed(state.random) >> 32 & (ALWAYS - 1)


@inlined
def _allow_columns(
    features: Array, interactions: Array, nodes: Array, place: int, settings: Record, flags: Array
) -> None:
    is_allowed, is_used = flags[0], flags[1]
    n_columns, n_used = len(is_allowed), 0
    for column in range(n_columns):
        is_allowed[column], is_used[column] = len(interactions) == 0, False
    while place and (len(interactions) or settings.most_interacting < n_columns):
        place = nodes[place].parent
        column = features[nodes[place].feature].column
        n_used += not is_used[column]
        is_used[column] = True
    for number in range(len(interactions)):
        members, n_shared = interactions[number], 0
        for column in range(n_columns):
            n_shared += members[column] & is_used[column]
        for column in range(n_columns * (n_shared == n_used)):
            is_allowed[column] |= members[column]
    for column in range(n_columns * (n_used >= settings.most_interacting)):
        is_allowed[column] = is_used[column]


@subroutine
def bound_children(nodes: Array, place: int, direction: float) -> None:
    """Under a monotone split, no value on one side may pass the midpoint of the two sides."""
    node = nodes[place]
    left, right = nodes[node.left], nodes[node.left + 1]
    left.lower = right.lower = node.lower
    left.upper = right.upper = node.upper
    middle = (_clipped(left) + _clipped(right)) / 2
    if direction > 0:
        left.upper = right.lower = middle
    elif direction < 0:
        left.lower = right.upper = middle
    left.value, right.value = _clipped(left), _clipped(right)


@inlined
def _clipped(node: Record) -> float:
    return min(max(node.value, node.lower), node.upper)
