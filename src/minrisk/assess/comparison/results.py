"""The result of a comparison."""

import dataclasses
from typing import Any

import polars as pl

from minrisk.assess.comparison.race.racing import Race
from minrisk.assess.comparison.refit_and_leaderboard import finished
from minrisk.assess.fold_losses import first_estimates
from minrisk.assess.method_registry import METHODS
from minrisk.core.atomic_write import PathLike
from minrisk.core.display import Displayed, Grid, Section, figure, plus_minus
from minrisk.core.errors import require, suggestion
from minrisk.core.risk import SQUARED
from minrisk.core.typing import Array

_BESIDE = {"error_rate": "error rate", "auc": "AUC", "rmse": "RMSE", "mae": "MAE"}


@dataclasses.dataclass(frozen=True, repr=False)
class Comparison(Displayed):
    """The result of `compare`. It prints as a table, followed by what was decided.

    Attributes
    ----------
    table : polars.DataFrame
        A row for each `method`, best first, with its `risk` and `se`, its paired `difference` from
        the best with `difference_se`, whether the two are `tied`, and `seconds`. Then come
        `error_rate` and `auc`, or `rmse` and `mae`, and how many `folds` it ran.
    best_ : model
        The best method, fitted to all the rows.
    selected_risk_, selected_se_ : float
        The risk to expect of `best_`, allowing for its having been picked, and its standard error.
    task : str
        "classification" or "regression".
    n_folds, n_repeats : int
        How many folds there were, and how many times they were dealt.
    groups, time : str or None
        The columns that shaped the folds, if any did.
    positive : label or None
        The class that the report's rates are about.
    notes, warnings : list of str
        What was decided, and why the risks may mislead.
    left_out, failures : dict
        The columns that were not used and the methods that failed, each with its reason.
    wild_values : dict
        By column, the numbers that were taken as missing.

    Examples
    --------
    >>> import minrisk as mr
    >>> table = mr.read_table("examples/penguins.csv")
    >>> X, y = table.drop("species"), table["species"]
    >>> result = mr.compare(X, y, methods=["baseline", "tree", "logistic"], repeats=1)
    >>> result.table["method"].to_list()
    ['logistic', 'tree', 'baseline']
    """

    table: pl.DataFrame
    best_: Any
    selected_risk_: float
    selected_se_: float
    task: str
    n_folds: int
    n_repeats: int
    groups: str | None
    time: str | None
    positive: Any
    notes: list[str]
    warnings: list[str]
    left_out: dict[str, str]
    wild_values: dict[str, list[float]]
    failures: dict[str, str]
    _race: Race
    _why_chosen: str

    @property
    def best_method_(self) -> str:
        """The name of `best_`."""
        return self.table["method"][0]

    @property
    def measure(self) -> str:
        """What the risks are means of."""
        return self._race.data.loss.measure

    @property
    def n_rows(self) -> int:
        """How many rows were used."""
        return len(self._race.data)

    @property
    def procedure(self) -> str:
        """A sentence that says how the methods were compared."""
        data = self._race.data
        kinds = "grouped " * (data.groups is not None) + "forward " * (data.times is not None)
        repeated = f", repeated {self.n_repeats} times" if self.n_repeats > 1 else ""
        return (
            f"{self.task.capitalize()} on {self.n_rows:,} rows, "
            f"by {self.n_folds}-fold {kinds}cross-validation{repeated}."
        )

    def held_out(self, method: str | None = None) -> Array:
        """Each row's prediction, or probability of each class, from the first fold that tested it.

        A row that was never tested has NaN. The method is by default the best.
        """
        race = self._race
        return first_estimates(race.calibrated(self._key_of(method)), race.folds, race.data)

    def model(self, method: str | None = None) -> Any:
        """Any method in the table, fitted to all the rows as `best_` is."""
        key = self._key_of(method)
        return (
            self.best_
            if str(key) == self.best_method_
            else finished(self._race.fit(key), self._race, key)
        )

    def _key_of(self, method: str | None) -> Any:
        keys = {str(key): key for key in self._race.trials}
        name = self.best_method_ if method is None else str(method)
        require(name in keys, f"The table has no method {name!r}. {suggestion(name, keys)}")
        return keys[name]

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page, for someone who must act on the result."""
        from minrisk.assess.comparison.reporting.page import write_page

        write_page(self, path)

    def sections(self) -> list[Section]:
        beside = [name for name in _BESIDE if name in self.table and _BESIDE[name] != self.measure]
        rows = [
            [
                row["method"],
                plus_minus(row["risk"], row["se"]),
                plus_minus(row["difference"], row["difference_se"]) if place else "",
                row["standing"],
                *(
                    f"{row[name]:.3f}" if self.task[0] == "c" else figure(row[name])
                    for name in beside
                ),
                f"{row['seconds']:.1f}",
            ]
            for place, row in enumerate(self._standings())
        ]
        header = ["method", f"{self.measure} ± SE", "above the best ± SE", ""]
        return [
            self.procedure,
            Grid([*header, *(_BESIDE[name] for name in beside), "seconds"], rows),
            *([self._why_chosen] if self._why_chosen else []),
            self._conclusion(),
            *(f"Warning: {each}" for each in self.warnings),
            *(each for each in self.notes if each != self._why_chosen),
        ]

    def _standings(self) -> list[dict[str, Any]]:
        """The table's rows, each with a word on where it stands, or none if it is just worse."""
        best, *others = self.table.to_dicts()
        for row in others:
            row["standing"] = "dropped" if row["folds"] < best["folds"] else "tied" * row["tied"]
        return [best | {"standing": "best"}, *others]

    def _conclusion(self) -> str:
        expected = plus_minus(self.selected_risk_, self.selected_se_)
        rmse = f", an RMSE of {figure(self.selected_risk_**0.5, 3)}" * (self.measure == SQUARED)
        tied = self.table.filter("tied")["method"].to_list()
        simplest = min(tied, key=[*METHODS, *tied].index)
        is_simpler = simplest != self.best_method_ and {*tied} <= {*METHODS}
        return (
            f"Allowing for its having been picked, the {self.measure} to expect of "
            f"{self.best_method_} is {expected}{rmse}."
            + " A tied method cannot be told from it." * (len(tied) > 1)
            + f" The simplest of those is {simplest}." * is_simpler
        )
