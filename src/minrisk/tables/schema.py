"""What a table's columns are, and a table in the one form that methods take."""

import collections
import dataclasses
import functools
import unicodedata
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from minrisk.core.errors import InputError, listing, nearest, require, suggestion
from minrisk.core.setting_checks import whole_number
from minrisk.core.typing import Array, TableLike
from minrisk.tables.derived.column_origins import Origin

NUMBER, BOOLEAN, DATE, CATEGORY = KINDS = ("number", "boolean", "date", "category")
#: Relative, so that a sentinel is known as a single or as a double.
SENTINEL_TOLERANCE = 1e-7


@dataclasses.dataclass(frozen=True)
class Schema:
    """The columns' names (None for an array), their kinds, and by position each one's levels."""

    names: tuple[str, ...] | None
    kinds: tuple[str, ...]
    levels: dict[int, tuple[str, ...]]
    #: Also by position: numbers that stand for missing, and the limits beyond which all do.
    sentinels: dict[int, tuple[float, ...]] = dataclasses.field(default_factory=dict)
    limits: dict[int, tuple[float, float]] = dataclasses.field(default_factory=dict)
    #: The positions of the categories whose levels are in a declared order. The rest are sorted.
    ordered: tuple[int, ...] = ()
    #: If any column is derived: the user's columns, without their levels, and each column's origin.
    inputs: "Schema | None" = None
    origins: tuple[Origin, ...] = ()

    @property
    def as_given(self) -> Schema:
        """The columns that the user passes."""
        return self if self.inputs is None else self.inputs

    @property
    def sources(self) -> Array:
        """For each column, the position in `as_given` of the one that it comes from."""
        if self.inputs is None:
            return np.arange(len(self.kinds))
        return np.array([origin.source for origin in self.origins], np.intp)

    @property
    def is_category(self) -> Array:
        mask = np.zeros(len(self.kinds), bool)
        mask[list(self.levels)] = True
        return mask

    @property
    def is_nominal(self) -> Array:
        """Categories without an order. Trees split these into sets, and cut all other columns."""
        mask = self.is_category
        mask[list(self.ordered)] = False
        return mask

    @property
    def nominal_levels(self) -> dict[int, tuple[str, ...]]:
        return {j: levels for j, levels in self.levels.items() if j not in self.ordered}

    def name(self, position: int) -> str:
        return f"x{position}" if self.names is None else self.names[position]

    @property
    def all_names(self) -> list[str]:
        """Made up, for an array."""
        return [self.name(j) for j in range(len(self.kinds))]

    def places(self, columns: Any) -> list[int]:
        """Of one column or several, each by name or position."""
        given = (
            list(columns) if np.iterable(columns) and not isinstance(columns, str) else [columns]
        )
        names, most = self.all_names, len(self.kinds) - 1
        require(given, "Name at least one column.")
        places = (
            find_columns([each], names)[0]
            if isinstance(each, str)
            else whole_number("A column's position", each, 0, most)
            for each in given
        )
        return sorted(set(places))

    def select(self, columns: Sequence[int]) -> Schema:
        def renumbered(by_column: dict[int, Any]) -> dict[int, Any]:
            return {place: by_column[j] for place, j in enumerate(columns) if j in by_column}

        return dataclasses.replace(
            self,
            names=self.names and tuple(self.names[j] for j in columns),
            kinds=tuple(self.kinds[j] for j in columns),
            levels=renumbered(self.levels),
            sentinels=renumbered(self.sentinels),
            limits=renumbered(self.limits),
            ordered=tuple(renumbered(dict.fromkeys(self.ordered))),
            origins=self.origins and tuple(self.origins[j] for j in columns),
        )

    def without_wild_values(self, matrix: Array) -> Array:
        """With NaN for them. It is copied only if it has any."""
        given = matrix
        for j in self.sentinels.keys() | self.limits.keys():
            if (is_wild := self.is_wild(j, given[:, j])).any():
                matrix = matrix.copy(order="K") if matrix is given else matrix
                matrix[is_wild, j] = np.nan
        return matrix

    def is_wild(self, position: int, values: Array) -> Array:
        low, high = np.array(self.limits.get(position, (-np.inf, np.inf)))
        is_wild = (values < low) | (values > high)
        for code in np.array(self.sentinels.get(position, ())):
            is_wild |= np.abs(values - code) <= SENTINEL_TOLERANCE * abs(code)
        return is_wild

    def check(self) -> None:
        categories = {j for j, kind in enumerate(self.kinds) if kind == CATEGORY}
        texts = [*(self.names or ()), *(level for each in self.levels.values() for level in each)]
        require(
            set(self.kinds) <= set(KINDS)
            and set(self.levels) == categories
            and all(type(j) is int and j in categories for j in self.ordered)
            and {*self.sentinels, *self.limits} <= {*range(len(self.kinds))} - categories
            and (self.names is None or len(self.names) == len(self.kinds))
            and all(isinstance(text, str) for text in texts),
            "its columns are not described consistently",
        )
        n_origins = 0 if self.inputs is None else len(self.kinds)
        require(len(self.origins) == n_origins, "its columns do not match their origins")
        if self.inputs is not None:
            self.inputs.check()
            for origin in self.origins:
                origin.check(len(self.inputs.kinds))


@dataclasses.dataclass(frozen=True)
class Table:
    """Rows × columns of floats, with NaN for missing.

    A boolean is 0 or 1, a date is seconds since 1970 in UTC, and a category is its level's index.
    For a method that keeps sparse input sparse, the matrix may be SciPy's compressed rows.
    """

    matrix: Array
    schema: Schema
    is_fold: bool = False  # levels that its other side lacks are then no news
    #: What the user passed, and which of its rows these are, or None for all.
    source: tuple[TableLike, Array | None] | None = None

    def __len__(self) -> int:
        return self.matrix.shape[0]

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.matrix, np.ndarray)

    def take(self, rows: Array) -> Table:
        source = self.source
        if source is not None:
            given, earlier = source
            source = given, (np.arange(len(self)) if earlier is None else earlier)[rows]
        return Table(self.matrix[rows], self.schema, True, source)

    def read_from(self, X: TableLike) -> Table:
        return Table(
            self.matrix, self.schema, self.is_fold, X.source if isinstance(X, Table) else (X, None)
        )

    def select(self, columns: Array) -> Table:
        """For ascending columns."""
        if len(columns) == self.matrix.shape[1]:
            return self
        schema = self.schema.select(columns.tolist())
        return Table(self.matrix[:, columns], schema, self.is_fold, self.source)

    def without_unused_levels(self) -> Table:
        matrix = self.matrix
        levels = dict(self.schema.levels)
        for j, names in self.schema.levels.items():
            is_used = level_totals(matrix[:, j], len(names)) > 0
            if not is_used.all():
                matrix = matrix.copy(order="K") if matrix is self.matrix else matrix
                matrix[:, j] = np.append(np.cumsum(is_used) - 1, np.nan)[level_codes(matrix[:, j])]
                levels[j] = tuple(name for name, used in zip(names, is_used, strict=True) if used)
        return Table(matrix, dataclasses.replace(self.schema, levels=levels), source=self.source)


def level_codes(values: Array) -> Array:
    """A category's values as indices, with -1 for missing."""
    return np.where(np.isnan(values), -1, values).astype(np.intp)


def level_totals(values: Array, n_levels: int, weights: Array | None = None) -> Array:
    """Each level's count of rows, or their weight."""
    return np.bincount(level_codes(values) + 1, weights, n_levels + 1)[1:]


def loose(text: str) -> str:
    """A name or level, less the differences that people do not mean."""
    return unicodedata.normalize("NFC", text.strip().casefold())


@functools.lru_cache(32)  # a model's levels are the same for every row that it scores
def _places(texts: tuple[str, ...]) -> dict[str, int | None]:
    return {text: place for place, text in enumerate(texts)}


def match_spellings(wanted: Sequence[str], known: Sequence[str]) -> list[int | None]:
    """Where each text is in `known`: itself, or its one match but for case and outer spaces."""
    exact = _places(tuple(known))
    places = [exact.get(text) for text in wanted]
    if None not in places:
        return places
    similar: dict[str, int | None] = {}
    for place, text in enumerate(known):
        similar[loose(text)] = None if loose(text) in similar else place
    return [exact.get(text, similar.get(loose(text))) for text in wanted]


def unused_name(name: str, taken: Collection[str]) -> str:
    return unused_name(f"{name}_", taken) if name in taken else name


def require_distinct(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        repeated = [name for name, count in collections.Counter(names).items() if count > 1]
        raise InputError(f"More than one column is named {listing(repeated)}.")


def find_columns(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """The positions of these columns among `names`. An absent one is an error."""
    places = match_spellings(wanted, names)
    claimed = set(wanted)
    found = []
    for name, place in zip(wanted, places, strict=True):
        if place is None or (names[place] != name and names[place] in claimed):
            others = [other for other in names if other not in claimed] or names
            is_misspelt = nearest(name, others) is not None
            hint = (
                suggestion(name, others)
                if is_misspelt
                else f"The table has {listing(list(names), most=20)}."
            )
            raise InputError(f"There is no column {name!r}. {hint if names else ''}")
        found.append(place)
    return found
