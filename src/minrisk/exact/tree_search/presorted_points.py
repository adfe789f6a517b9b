"""Turns every split that a tree may make into a cut of some ordering of the points.

A number has one ordering or, with missing values, one for each end that they can go to. A category
has enough orderings of its levels for every set of them to be a cut of one.
"""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from minrisk.core.errors import require
from minrisk.core.typing import Array
from minrisk.tables.schema import Schema

#: A category with more levels, counting missing, is only ordered by each class's excess loss.
MOST_LEVELS = 10
_MOST_RANKS = 2 * 10**8


class Orderings(NamedTuple):
    ranks: Array  # orderings × points
    columns: Array  # by ordering
    is_complete: bool

    @classmethod
    def of(cls, matrix: Array, schema: Schema, excess_losses: Array) -> Orderings:
        ranks: list[Array] = []
        columns, is_complete = [], True
        for j, values in enumerate(matrix.T):
            distinct, codes = np.unique(values, return_inverse=True)  # missing comes last
            if j not in schema.nominal_levels:
                in_order = np.arange(len(distinct))
                places = [in_order, np.roll(in_order, -1)][
                    : 1 + (len(distinct) > 2 and np.isnan(distinct[-1]))
                ]
            elif len(distinct) <= MOST_LEVELS:
                places = _covering_orders(len(distinct))
            else:
                places = _orders_by_excess_loss(codes, excess_losses)
                is_complete = False
            require(
                (len(ranks) + len(places)) * len(matrix) <= _MOST_RANKS,
                f"An optimal tree takes up to {_MOST_RANKS:,} distinct rows × orderings.",
            )
            ranks += [each.astype(np.int32)[codes] for each in places]
            columns += [j] * len(places)
        return cls(np.array(ranks), np.array(columns), is_complete)


@functools.cache
def _covering_orders(n_levels: int) -> list[Array]:
    """Each level's place in each, from de Bruijn's symmetric chains of the sets without level 0.

    Read a set as brackets: ")" for a member and "(" for another. Its chain keeps the members that
    close a pair, and adds the unpaired levels from the left.
    """
    orders = []
    for members in itertools.product((False, True), repeat=n_levels - 1):
        unpaired: list[int] = []
        opening = []
        for level, is_member in enumerate(members, 1):
            if is_member and not unpaired:  # not the least set of its chain
                break
            if is_member:
                opening.append(unpaired.pop())
            else:
                unpaired.append(level)
        else:
            closing = [level for level, is_member in enumerate(members, 1) if is_member]
            orders.append(np.argsort([*closing, *unpaired, *opening, 0]))
    return orders


def _orders_by_excess_loss(codes: Array, excess_losses: Array) -> list[Array]:
    sums = np.array([np.bincount(codes, each) for each in excess_losses.T])
    shares = sums / np.maximum(sums.sum(axis=0), np.finfo(float).tiny)
    return [each.argsort(kind="stable").argsort() for each in shares[len(shares) == 2 :]]
