"""What a simulation measured, beside what the theory predicts."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from minrisk.core.atomic_write import PathLike
from minrisk.core.display import Displayed, Grid, Section, figure, plus_minus
from minrisk.core.risk import mean_and_se

AT_MOST, AT_LEAST, ABOUT, BELOW, ABOVE = "<=", ">=", "~", "<", ">"
#: So many standard errors are allowed against a weak claim, and demanded of a strict one.
_ERRORS = 3.5


class Claim(NamedTuple):
    case: str
    measured: float
    se: float
    relation: str
    predicted: float

    @classmethod
    def of(cls, case: str, values: Any, relation: str, predicted: float) -> Claim:
        """From independent repeats."""
        return cls(
            case,
            *mean_and_se(np.asarray(values, float), np.ones(len(values))),
            relation,
            float(predicted),
        )

    @property
    def holds(self) -> bool:
        """Whether what was measured agrees with the prediction."""
        gap, room = self.measured - self.predicted, _ERRORS * self.se + 1e-12
        tests = {
            AT_MOST: gap <= room,
            AT_LEAST: gap >= -room,
            ABOUT: abs(gap) <= room,
            BELOW: gap < -room,
            ABOVE: gap > room,
        }
        return bool(tests[self.relation])


@dataclasses.dataclass(frozen=True, repr=False)
class Finding(Displayed):
    """The result of `check`. It `holds` if every row of its `table` does.

    Attributes
    ----------
    statement : str
        The result of the theory that was tested.
    claims : list
        Each case's measurement and standard error, beside what the theory predicts.

    Examples
    --------
    >>> import minrisk as mr
    >>> finding = mr.simulate.check("training-error")
    >>> finding.table.columns
    ['case', 'measured', 'se', 'relation', 'predicted', 'holds']
    """

    statement: str
    claims: list[Claim]

    @property
    def holds(self) -> bool:
        """Whether what was measured agrees with the prediction."""
        return all(claim.holds for claim in self.claims)

    @property
    def table(self) -> pl.DataFrame:
        """`case`, `measured`, `se`, `relation`, `predicted` and `holds`."""
        return pl.DataFrame([claim._asdict() | {"holds": claim.holds} for claim in self.claims])

    def save_figure(self, path: PathLike) -> None:
        """As PNG, SVG or PDF, by its suffix."""
        from minrisk.plot.canvas import save_figure
        from minrisk.plot.comparison_and_bootstrap import finding

        save_figure(finding(self.statement, self.table, _ERRORS), path)

    def sections(self) -> list[Section]:
        rows = [
            [
                each.case,
                plus_minus(each.measured, each.se),
                each.relation,
                figure(each.predicted),
                "yes" if each.holds else "NO",
            ]
            for each in self.claims
        ]
        verdict = "The result holds." if self.holds else "The result does not hold."
        return [
            self.statement,
            Grid(["case", "measured ± SE", "", "predicted", "holds"], rows),
            verdict,
        ]
