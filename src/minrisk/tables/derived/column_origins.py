"""Where each of a model's columns comes from."""

import dataclasses

from minrisk.core.errors import require
from minrisk.tables.derived.calendar_parts import CALENDAR_PARTS
from minrisk.tables.derived.hashed_words import WordWeights

AS_GIVEN, CODE, TEXT_SCORE = "as given", "code", "text score"


@dataclasses.dataclass(frozen=True)
class Origin:
    #: The position of the user's column, among the schema's `inputs`.
    source: int
    #: One of the three above, or a key of `CALENDAR_PARTS`.
    rule: str = AS_GIVEN
    #: For a text score: the weights of the words, and which of their scores this is.
    words: WordWeights | None = None
    output: int = 0

    def check(self, n_inputs: int) -> None:
        require(
            type(self.source) is int
            and 0 <= self.source < n_inputs
            and self.rule in (AS_GIVEN, CODE, TEXT_SCORE, *CALENDAR_PARTS)
            and isinstance(self.words, WordWeights) == (self.rule == TEXT_SCORE),
            "a derived column has no source or no rule",
        )
        if isinstance(self.words, WordWeights):
            self.words.check(self.output)
