"""Compares methods on the same folds, and fits the best."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from time import monotonic
from typing import Any

from minrisk.assess.column_cleaning import by_name, is_target_kept, screen
from minrisk.assess.comparison.folds.fold_plan import FoldPlan, plan_folds
from minrisk.assess.comparison.folds.groups_and_time import find_structure
from minrisk.assess.comparison.leak_detection import warnings_for
from minrisk.assess.comparison.outlying_targets import find_outlying_targets
from minrisk.assess.comparison.race.candidates import choose_candidates
from minrisk.assess.comparison.race.racing import Race
from minrisk.assess.comparison.refit_and_leaderboard import select_winner
from minrisk.assess.comparison.results import Comparison
from minrisk.assess.confusion_table import positive_class
from minrisk.assess.derived_columns.deriver import Deriver, derivation_notes
from minrisk.assess.derived_columns.text_dates import TextDates, read_text_dates
from minrisk.assess.task_detection import (
    CLASSIFICATION,
    REGRESSION,
    choose_task,
    read_for_task,
    require_learnable,
    weighting_notes,
)
from minrisk.base.estimators import Model
from minrisk.core.errors import require
from minrisk.core.notes import Note
from minrisk.core.setting_checks import is_real, is_whole, is_word, own_generator, refuse
from minrisk.core.typing import Costs, TableLike, VectorLike
from minrisk.tables.missing_targets import settle_unlabelled


def compare(
    X: TableLike,
    y: VectorLike,
    *,
    methods: Sequence[str] | Mapping[str, Any] | None = None,
    loss: str | None = None,
    costs: Costs | None = None,
    groups: VectorLike | str | None = "auto",
    time: VectorLike | str | None = "auto",
    sample_weight: VectorLike | None = None,
    weighting: str = "auto",
    cv: Any = 5,
    repeats: int | str = "auto",
    time_limit: float | None = None,
    task: str | None = None,
    positive: Any = None,
    keep: Any = (),
    unlabelled: str = "drop",
    random_state: Any = 0,
    n_jobs: int | None = None,
    client: Any = None,
) -> Comparison:
    """Cross-validate several methods on the same folds, each tuning itself inside them.

    Parameters
    ----------
    X : table
        The columns to predict from, as they are: text, dates and missing values are fine.
    y : array
        Each row's class or number.
    methods : names, or {name: model}, optional
        By default, every registered method that suits the task and the table's size.
    loss : str, optional
        What the methods tune for and are ranked by: any of `risk`'s except "hinge". By default
        it is "log" for classes, or the costs if there are any, and "squared" for numbers.
    costs : {(actual, predicted): cost}, optional
        Drive each method's decisions. Other errors cost 1.
    groups : "auto", a column's name, a vector, or None
        Rows of one group stay in one fold. "auto" looks for a column of repeated subjects.
    time : "auto", a column's name, a vector, or None
        Each fold is tested on a period, after training on the earlier rows. "auto" looks for a
        column along which errors are alike.
    sample_weight, weighting : optional
        As for `risk`.
    cv : int, splitter or (train, test) pairs
        With folds of your own, "auto" looks for nothing.
    repeats : int or "auto"
        "auto" deals the folds up to five times, below 1,000 rows.
    time_limit : seconds, optional
        Return the best so far by then.
    task : {"classification", "regression"}, optional
        By default it follows the methods, the loss or the costs, or else the target's values.
    positive : label, optional
        The class that the report's rates are about. Of two, it is by default the later in a
        declared order, or else the rarer.
    keep : names or positions of columns, or True for all
        These are used as they are. Otherwise row counters, identifiers and constants are left
        out, and wild cells and sentinels count as missing. Codes become levels, free text is
        scored by its words, and dates, even as text, also give their hour, weekday and month.
    unlabelled : {"drop", "error", "class"}
        What to do about rows without a target: leave them out, refuse them, or make them a class.
    random_state, n_jobs
        For the folds, and for the methods given by name.
    client : distributed.Client, optional
        Fit the folds on this cluster. The best is then fitted here.

    Returns
    -------
    Comparison
        A table of the methods' risks, and the best of them as a fitted model, `best_`.

    Examples
    --------
    >>> import minrisk as mr
    >>> table = mr.read_table("examples/penguins.csv")
    >>> X, y = table.drop("species"), table["species"]
    >>> result = mr.compare(X, y, methods=["baseline", "tree", "logistic"], repeats=1)
    >>> result.best_method_, result.best_.predict(X.head(1)).tolist()
    ('logistic', ['Adelie'])
    """
    if not (time_limit is None or (is_real(time_limit) and time_limit > 0)):
        raise refuse("time_limit", time_limit, "a positive number of seconds, or None")
    deadline = math.inf if time_limit is None else monotonic() + time_limit
    methods = methods if isinstance(methods, str | Mapping | None) else list(methods)
    y = settle_unlabelled(y, unlabelled, task == REGRESSION)
    task, notes = choose_task(X, y, task, costs, loss, methods)
    loss = "log" if loss is None and not costs and task == CLASSIFICATION else loss
    group_of_row = None if isinstance(groups, str) else groups
    data, reading_notes = read_for_task(X, y, task, costs, loss, sample_weight, group_of_row)
    data = data.weighed(weighting)
    reading_notes += weighting_notes(data, weighting)
    require_learnable(data)
    positive = positive_class(data.target, data.weights, positive)
    if isinstance(methods, Mapping) and not all(isinstance(m, Model) for m in methods.values()):
        keep = True  # another library's model is given X itself, and so the others have it all
    if not is_whole(cv, at_least=2):
        require(time is None or is_word(time, "auto"), "With time, cv must be a number of folds.")
        groups, time = None if is_word(groups, "auto") else groups, None

    keep = by_name(data, keep)
    rng = own_generator(random_state, 0)
    dates = TextDates(data, {}) if keep is True else read_text_dates(data, keep)
    structure = find_structure(dates.data, groups, time, keep, rng)
    screening = screen(structure.data, keep)
    deriver = dataclasses.replace(screening.deriver, dialects=dates.dialects)
    candidates, candidate_notes = choose_candidates(
        methods,
        deriver.from_all_rows,
        costs,
        loss,
        {"random_state": random_state, "n_jobs": n_jobs},
    )

    def run_race(deriver: Deriver) -> tuple[Race, FoldPlan]:
        ranks = rng.permutation(len(deriver.data))
        plan = plan_folds(deriver.data, cv, repeats, ranks, random_state)
        race = Race(candidates, deriver, plan.folds, ranks, n_jobs)
        race.run(client, deadline)
        return race, plan

    race, plan = run_race(deriver)
    warnings = []
    if not is_target_kept(data, keep) and (outliers := find_outlying_targets(race)):
        warnings = [outliers.description]
        if monotonic() < deadline - 2 * race.seconds:
            advice = "To keep it: keep=, --keep, with its name."
            warnings = [Note(f"{outliers.description} It was left out as a slip.", advice)]
            race, plan = run_race(deriver.without(outliers.rows))
    winner = select_winner(race, deadline, rng)
    notes += [*reading_notes, *dates.notes, *structure.notes, *screening.notes]
    notes += [
        *derivation_notes(race.deriver.from_all_rows.table.schema),
        *candidate_notes,
        *plan.notes,
    ]
    return Comparison(
        table=winner.table,
        best_=winner.model,
        selected_risk_=winner.risk,
        selected_se_=winner.se,
        task=task,
        n_folds=plan.n_folds,
        n_repeats=plan.n_repeats,
        groups=structure.groups,
        time=structure.time,
        positive=positive,
        notes=notes + winner.notes,
        warnings=warnings + warnings_for(race.data, plan.folds[: plan.n_folds], rng),
        left_out=screening.left_out,
        wild_values=screening.wild_values,
        failures={name: str(each) or type(each).__name__ for name, each in race.errors.items()},
        _race=race,
        _why_chosen=winner.why_chosen,
    )
