"""Which columns the CSV reader may turn into numbers itself, which is far quicker.

It only ever saves work: these are columns that `ColumnParser` would read as the same numbers.
"""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import polars as pl

from minrisk.tables.parsing.number_like_codes import could_be_dotted
from minrisk.tables.parsing.numerals import COULD_GROUP
from minrisk.tables.schema import loose

_ROWS_THAT_TELL = 12
_LONGEST = 10**15
_PLAIN = re.compile(r"([-+]?\d*\.?\d+([eE][-+]?\d+)?)?", re.ASCII)


def likely_numbers(
    names: Sequence[str], first_rows: Sequence[Sequence[str]], as_text: Collection[str]
) -> dict[str, Any]:
    """Their types, by name."""
    barred = {*map(loose, as_text)}
    sample = zip(*first_rows[:: 1 + len(first_rows) // _ROWS_THAT_TELL], strict=False)
    kinds: dict[str, Any] = {}
    for j, (name, cells) in enumerate(zip(names, sample, strict=False)):
        if loose(name) in barred or not (any(cells) and all(map(_PLAIN.fullmatch, cells))):
            continue
        if not all(map(COULD_GROUP.search, cells)):
            is_measured = any(cell.startswith(("0", "-")) for cell in cells)
            if is_measured or not could_be_dotted([row[j] for row in first_rows if j < len(row)]):
                kinds[name] = pl.Float64
        elif "".join(cells).replace("-", "").isdigit():
            kinds[name] = pl.Int64
    return kinds


def needs_no_text(numbers: pl.Series, has_padding: Callable[[], bool]) -> bool:
    """Whole numbers could be codes, such as 007 or a long key, which only their text can tell.

    `has_padding` says whether any cell of the file starts as 007 does.
    """
    values = numbers.to_numpy()
    if np.count_nonzero((values < _LONGEST) & (values > -_LONGEST)) < numbers.count():
        return False
    n_whole = (
        numbers.count()
        if numbers.dtype.is_integer()
        else np.count_nonzero(values == np.floor(values))
    )
    return bool(2 * n_whole <= numbers.count()) or not has_padding()
