"""What a user can say about a file that it may not show."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

from minrisk.core.setting_checks import flag, one_of
from minrisk.tables.parsing.column_dialect import MARKS


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """As `read_table` takes them."""

    header: bool | None = None
    missing: Sequence[str | float] | None = None
    decimal: str | None = None
    sheet: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.decimal is not None:
            one_of("decimal", self.decimal, MARKS)
        if self.header is not None:
            flag("header", self.header)

    @property
    def missing_marks(self) -> tuple[str, ...]:
        marks: Any = () if self.missing is None else self.missing
        is_one = isinstance(marks, str) or not isinstance(marks, Iterable)
        return tuple(map(str, [marks] if is_one else marks))
