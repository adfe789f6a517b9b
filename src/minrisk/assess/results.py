"""The result of a comparison."""

import dataclasses
from typing import Any

import polars as pl

from minrisk.assess.crossvalidation import HeldOut
from minrisk.core.display import Displayed, Grid, Section, figure, plus_minus
from minrisk.core.files import PathLike
from minrisk.tables.dataset import Dataset


@dataclasses.dataclass(frozen=True, repr=False)
class Comparison(Displayed):
    """`table` has a row for each method, best first, and `best_` is that method, fitted.

    The columns are `method`, `risk`, `se`, the paired `difference` from the best with its
    `difference_se`, whether it is so small that the two are `tied`, and `seconds`.

    `selected_risk_` estimates the risk of `best_` without the optimism of having picked it.
    `notes` say what was decided, and `warnings` why the risks may mislead. `left_out` has
    columns, and `failures` methods, each with its reason.
    """

    table: pl.DataFrame
    best_: Any
    selected_risk_: float
    task: str
    n_folds: int
    n_repeats: int
    notes: list[str]
    warnings: list[str]
    left_out: dict[str, str]
    failures: dict[str, str]
    _data: Dataset
    _held_out: HeldOut  # the best's

    @property
    def best_method_(self) -> str:
        """The name of `best_`."""
        return self.table["method"][0]

    @property
    def measure(self) -> str:
        """What the risks are means of."""
        return self._data.measure

    @property
    def n_rows(self) -> int:
        """How many rows were used."""
        return len(self._data)

    @property
    def procedure(self) -> str:
        """A sentence that says how the methods were compared."""
        repeated = f", repeated {self.n_repeats} times" if self.n_repeats > 1 else ""
        return (
            f"{self.task.capitalize()} on {self.n_rows:,} rows, "
            f"by {self.n_folds}-fold cross-validation{repeated}."
        )

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page, for someone who must act on the result."""
        from minrisk.assess.reporting import gather
        from minrisk.report.page import write_page

        write_page(gather(self, self._data, self._held_out), path)

    def sections(self) -> list[Section]:
        rows = [
            [
                name,
                plus_minus(risk, se),
                plus_minus(gap, gap_se) if place else "",
                "best" if place == 0 else "tied" * is_tied,
                f"{seconds:.1f}",
            ]
            for place, (name, risk, se, gap, gap_se, is_tied, seconds) in enumerate(
                self.table.iter_rows()
            )
        ]
        verdict = (
            f"Allowing for its having been picked, the {self.measure} "
            f"to expect of {self.best_method_} is {figure(self.selected_risk_, 3)}."
        )
        return [
            self.procedure,
            Grid(["method", f"{self.measure} ± SE", "above the best ± SE", "", "seconds"], rows),
            verdict + " A tied method cannot be told from it." * (self.table["tied"].sum() > 1),
            *(f"Warning: {each}" for each in self.warnings),
            *self.notes,
        ]
