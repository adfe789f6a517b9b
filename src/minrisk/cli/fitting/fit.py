import warnings
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from minrisk.cli import options
from minrisk.cli.fitting.dask_client import client_of
from minrisk.cli.output import check_destination, note


def fit(
    file: options.Data,
    *,
    method: Annotated[str, Option(metavar="NAME", help="A method, such as tree or forest.")],
    save: Annotated[Path, Option(metavar="MODEL", help="Save the model here.")],
    training: options.Training,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="A setting. Repeatable.")
    ] = None,
    intervals: Annotated[
        bool, Option(help="Cross-validate too, for the bounds of predict --interval.")
    ] = True,
    formula: options.Formula = None,
    exposure: options.Exposure = None,
    order: options.Order = None,
    rising: options.Rising = None,
    falling: options.Falling = None,
    reading: options.Reading,
    scheduler: options.Scheduler = None,
) -> None:
    """Fit one method to a table, and save the model."""
    import minrisk
    from minrisk.assess.column_cleaning import screen
    from minrisk.assess.cross_validation import with_costs, with_loss
    from minrisk.assess.derived_columns.deriver import derivation_notes
    from minrisk.assess.method_registry import make_model
    from minrisk.assess.prediction_columns import has_own_intervals
    from minrisk.assess.task_detection import CLASSIFICATION, read_for_task, weighting_notes
    from minrisk.cli.fitting.method_options import (
        apply_directions,
        apply_options,
        with_named_columns,
    )
    from minrisk.cli.inputs import read_training
    from minrisk.cli.option_parsing import parse_settings
    from minrisk.core.errors import naming, require

    check_destination(save, file)
    with naming(file):
        data, notes = read_training(file, reading, training, [method])
    model = with_costs(make_model(method, data.task == CLASSIFICATION), data.costs)
    require(
        training.loss is None or hasattr(model, "loss"), f"The {method} tunes nothing by a loss."
    )
    model = with_loss(model, training.loss)
    apply_options(model, method, formula=formula, exposure=exposure, order=order)
    apply_directions(model, method, rising or [], falling or [])
    model.set_params(**parse_settings(settings or [], model))
    require(
        scheduler is None or hasattr(model, "client"),
        f"The {method} cannot be spread over a cluster. Forests and boosters can.",
    )
    with client_of(scheduler) as client, naming(file):
        model.set_params(**{} if client is None else {"client": client})
        rows, reading_notes = read_for_task(
            data.X, data.y, data.task, None, None, data.sample_weight, data.groups
        )
        notes += reading_notes
        weighting = model.weighting if training.weighting == "auto" else training.weighting
        as_read = rows.weighed(weighting)
        screening = screen(*with_named_columns(model, as_read, training.keep or ()))
        rows = screening.deriver.from_all_rows
        notes += weighting_notes(rows, weighting) + screening.notes
        note(*notes, *derivation_notes(rows.table.schema))
        model._fit_to(rows)._summarise(rows)
        if intervals and not (hasattr(model, "prediction_interval") and has_own_intervals(model)):
            _add_intervals(model, _with_structure(rows, as_read))
    model.dialects_ = data.dialects
    minrisk.save(model, save)
    note(f"Fitted the {method} to {len(rows):,} rows, and saved it to {save}.")


def _with_structure(rows: Any, as_read: Any) -> Any:
    """With the times and groups that `compare` would find. Shuffled folds give too narrow bounds.

    They are sought in the table as it was read, since screening leaves out identifiers.
    """
    import dataclasses

    import numpy as np

    from minrisk.assess.comparison.folds.groups_and_time import find_structure
    from minrisk.tables.targets import number_groups

    groups = "auto" if as_read.groups is None else None
    found = find_structure(as_read, groups, "auto", True, np.random.default_rng(0))
    is_kept = rows.is_kept[as_read.is_kept]
    if found.time is not None and found.data.times is not None:
        note(f"Its intervals and sets are for rows that come later in {found.time!r}.")
        rows = dataclasses.replace(rows, times=found.data.times[is_kept])
    if found.groups is not None and found.data.groups is not None:
        note(f"Its intervals and sets are for new values of {found.groups!r}.")
        rows = dataclasses.replace(rows, groups=number_groups(found.data.groups[is_kept]))
    return rows


def _add_intervals(model: Any, rows: Any) -> None:
    """A fit that fails on a part of the rows is no reason to lose the fit to all of them."""
    from minrisk.assess.scoring.conformal import held_out_estimates
    from minrisk.assess.scoring.conformal_scores import learn_conformal
    from minrisk.core.errors import InputError

    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # said once already
            model.conformal_ = learn_conformal(model, rows, *held_out_estimates(model, rows, 5, 0))
    except InputError as error:
        note(f"It has no conformal intervals, as it could not be cross-validated. {error}")
