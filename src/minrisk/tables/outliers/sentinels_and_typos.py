"""Finds the numbers in a column that are no measurements: codes for missing, and slips.

Both lie beyond a wide gap at one end of the column. A long tail has wide gaps too, so a slip must
stand out from the tail's own spacing.
"""

import re
from typing import NamedTuple

import numpy as np

from minrisk.core.typing import Array

#: Such as 99, 998, 96, 9999.9, 888, −9, −999.25, −200, and the largest integers of 16 and 32 bits.
_CODE = re.compile(
    r"-?(9+[5-9]|9{2,}\.(9+|25)|8{2,}|7{2,})|-[7-9]|-\d0{2,}|-?3276[78]|65535|-?214748364[78]"
)
_MOST_CODES, _MOST_SLIPS = 3, 5  # distinct values, at each end
#: How many times as far from the middle as all the other values a code, or a slip, must be.
_CODE_GAP, _SLIP_GAP = 3, 10
_TAIL = 20  # values, whose spacing tells how long the tail is
_LONG_TAIL = 0.7  # the index that is assumed where there are too few values to tell
_UNLIKELY, _PLAIN_GAP = 8, 1000
_LEAST_ROWS = 10
_SLIP_SHARE = 0.02


class WildValues(NamedTuple):
    sentinels: tuple[float, ...]
    slips: tuple[float, ...]
    limits: tuple[float, float]  # beyond which a value is a slip


def find_wild_values(values: Array) -> WildValues | None:
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < 3:
        return None
    high = _at_upper_end(distinct.astype(float), counts, 1)
    low = _at_upper_end(-distinct[::-1].astype(float), counts[::-1], -1)
    sentinels, slips = low.sentinels + high.sentinels, low.slips + high.slips
    limits = -low.limits[1], high.limits[1]
    return WildValues(sentinels, slips, limits) if sentinels or slips else None


def _at_upper_end(distinct: Array, counts: Array, sign: int) -> WildValues:
    """`distinct` ascends, and is the column's values times the sign."""
    n_codes = _count_codes(distinct, counts, sign)
    end = len(distinct) - n_codes
    n_slips, limit = count_outliers(distinct[:end], counts[:end])
    sentinels = distinct[end:]
    slips = distinct[end - n_slips : end]
    if counts[end - n_slips : end].sum() > max(3, _SLIP_SHARE * counts.sum()):
        # So many rows are no slips. If they have one value, it is a code of an unusual look.
        is_code = n_slips == 1 and end > _TAIL
        sentinels, slips, limit = distinct[end - is_code :], slips[:0], np.inf
    if not slips.all() or not sentinels.all():  # 0 is far more often a true value
        return WildValues((), (), (-np.inf, np.inf))
    sentinels, slips = sign * sentinels, sign * slips
    return WildValues(tuple(sentinels.tolist()), tuple(slips.tolist()), (-np.inf, limit))


def _count_codes(distinct: Array, counts: Array, sign: int) -> int:
    for n_codes in range(min(_MOST_CODES, len(distinct) - 2), 0, -1):
        rest, codes = distinct[:-n_codes], distinct[-n_codes:]
        if counts[:-n_codes].sum() < _LEAST_ROWS or not all(map(_is_code, sign * codes)):
            continue
        # A few scattered values are a list, such as of prices, in which 99 is one more.
        if len(rest) < _LEAST_ROWS and np.median(np.diff(rest)) != 1:
            continue
        middle = np.median(rest)
        is_far = codes[0] - middle > _CODE_GAP * max(rest[-1] - middle, middle - rest[0])
        is_repeated = counts[-n_codes:].sum() > 1
        # Among amounts that are never negative, a negative code need not be far off.
        is_the_only_negative = sign < 0 and rest[-1] <= 0 < codes[0]
        if codes[0] > 0 and is_repeated and (is_far or is_the_only_negative):
            return n_codes
        if codes[0] > 0 and is_far and not is_repeated and abs(codes[0]) > 900:
            return n_codes
    return 0


def _is_code(value: float) -> bool:
    if value == -100:  # a change in per cent
        return False
    return _CODE.fullmatch(f"{value:.0f}" if value % 1 == 0 else f"{value:.7g}") is not None


def count_outliers(distinct: Array, counts: Array) -> tuple[int, float]:
    """How many of these ascending values stand far above the rest, and the limit that they pass.

    In a tail with index γ, the log of the ratio between the two greatest distances from the middle
    is exponential with mean γ. Hill's estimate of γ comes from the values below the gap.
    """
    for n_far in range(min(_MOST_SLIPS, len(distinct) - 2), 0, -1):
        rest = distinct[:-n_far]
        if counts[:-n_far].sum() < _LEAST_ROWS:
            continue
        middle = (rest[len(rest) // 2] + rest[(len(rest) - 1) // 2]) / 2
        reach = rest[-1] - middle
        ratio = (distinct[-n_far] - middle) / reach
        if not ratio > _SLIP_GAP:
            continue
        tail = rest[-1 - min(_TAIL, len(rest) // 7) :] - middle
        index = np.log(tail[1:] / tail[0]).mean() if len(tail) > 2 else _LONG_TAIL
        if np.log(ratio) > min(_UNLIKELY * index, np.log(_PLAIN_GAP)):
            return n_far, float(middle + _SLIP_GAP * reach)
    return 0, np.inf
