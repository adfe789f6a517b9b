"""How a column was written in a file, which a model keeps so as to read later files alike."""

import dataclasses
import math

from minrisk.core.errors import require
from minrisk.tables.parsing.missing_and_booleans import numbers_among

POINT, COMMA = MARKS = (".", ",")
PLAIN, PERCENT, TIME = "plain", "percent", "time"


@dataclasses.dataclass(frozen=True)
class Dialect:
    """None stands for what the file did not show."""

    decimal: str | None = None
    #: Whether the other mark sets thousands apart. It did, or the numbers were all whole.
    may_group: bool = False
    #: For numbers, one of the three above.
    notation: str | None = None
    #: As `strftime` takes it, such as "%d/%m/%Y".
    date_format: str | None = None
    #: What the user said means missing.
    missing: tuple[str, ...] = ()

    @property
    def missing_numbers(self) -> tuple[float, ...]:
        """A percentage or a time is not the number that it is held as."""
        marks = self.missing if self.notation in (None, PLAIN) else ()
        return tuple(filter(math.isfinite, numbers_among(marks)))

    def explains(self, number: str) -> bool:
        """Whether the mark in a number such as 1,250 is one that the column is known to use."""
        return self.decimal is not None and (self.may_group or self.decimal in number)

    def check(self) -> None:
        texts = [self.notation or "", self.date_format or "", *self.missing]
        require(
            self.decimal in (None, *MARKS) and all(isinstance(text, str) for text in texts),
            "it does not say how its columns were written",
        )
