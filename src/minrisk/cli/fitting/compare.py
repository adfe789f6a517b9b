import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from minrisk.cli import options
from minrisk.cli.fitting.dask_client import client_of
from minrisk.cli.output import check_destination, note, print_json

if TYPE_CHECKING:
    import polars as pl


def compare(
    file: options.Data,
    *,
    training: options.Training,
    method: Annotated[
        list[str] | None, Option(metavar="NAME", help="Compare only these. Repeatable.")
    ] = None,
    order: options.Order = None,
    positive: options.Positive = None,
    save: Annotated[Path | None, Option(metavar="MODEL", help="Save the best model here.")] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Write an HTML report here.")
    ] = None,
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="Train on the past, and test on what follows.")
    ] = None,
    shuffle: Annotated[
        bool, Option("--shuffle", help="Look for neither repeated subjects nor time order.")
    ] = False,
    folds: Annotated[int, Option(min=2, metavar="COUNT", help="How many folds.")] = 5,
    repeats: Annotated[
        int | None,
        Option(
            min=1, metavar="COUNT", help="How often to deal them; by default, up to five times."
        ),
    ] = None,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="Give the best so far by then.")
    ] = None,
    seed: Annotated[int, Option(min=0, metavar="NUMBER", help="Seeds the folds and methods.")] = 0,
    reading: options.Reading,
    scheduler: options.Scheduler = None,
    json: options.Json = False,
) -> None:
    """Cross-validate every method on a table, and fit the best."""
    import minrisk
    from minrisk.assess.task_detection import CLASSIFICATION
    from minrisk.cli.inputs import read_training
    from minrisk.cli.option_parsing import in_order, parse_label
    from minrisk.core.errors import naming, require
    from minrisk.tables.schema import find_columns, loose
    from minrisk.tables.targets import read_labels

    check_destination(save, file)
    check_destination(report, file)
    require(
        not (save and report and save.resolve() == report.resolve()),
        "--save and --report name the same file.",
    )
    require(not (shuffle and time), "--shuffle and --time ask for different folds. Give one.")
    unless_shuffled = None if shuffle else "auto"
    # A dropped column may still order the folds, and so is read before it is dropped.
    drop = training.drop or []
    others = [name for name in drop if time is None or loose(name) != loose(time)]
    with client_of(scheduler) as client, naming(file):
        data, notes = read_training(file, reading, training._replace(drop=others), method)
        data = data if order is None else data._replace(y=in_order(data.y, order))
        labelled = data.y.drop_nulls().drop_nans()
        classes = read_labels(labelled).classes if data.task == CLASSIFICATION else None
        X, times = data.X, None
        if time is not None and others != drop:
            times = X[:, find_columns([time], X.columns)[0]]
            X = X[[name for name in X.columns if name != times.name]]
            require(X.width, "No column is left to predict from.")
            notes.append(f"{times.name!r} orders the folds in time but, as asked, is no predictor.")
        result = minrisk.compare(
            X,
            data.y,
            task=data.task,
            costs=data.costs,
            sample_weight=data.sample_weight,
            groups=unless_shuffled if data.groups is None else data.groups,
            time=(time or unless_shuffled) if times is None else times,
            loss=training.loss,
            weighting=training.weighting,
            positive=parse_label(positive, classes),
            time_limit=time_limit,
            methods=method,
            cv=folds,
            repeats=repeats or "auto",
            keep=[*(training.keep or ()), *_dates_among(training.text or [], X)],
            random_state=seed,
            client=client,
        )
    groups, time = result.groups or training.groups, result.time or time
    result = dataclasses.replace(result, notes=notes + result.notes, groups=groups, time=time)
    if json:
        names = (
            "task",
            "measure",
            "n_rows",
            "notes",
            "warnings",
            "left_out",
            "failures",
            "wild_values",
            "groups",
            "time",
            "positive",
            "procedure",
        )
        summary = {
            "best": result.best_method_,
            "selected_risk": result.selected_risk_,
            "selected_se": result.selected_se_,
            "methods": result.table.to_dicts(),
        }
        print_json(summary | {name: getattr(result, name) for name in names})
    else:
        print(result)
    if save is not None:
        result.best_.dialects_ = data.dialects | result.best_.dialects_
        minrisk.save(result.best_, save)
        note(f"Saved the {result.best_method_} to {save}.")
    if report is not None:
        result.report(report)
        note(f"Wrote the report to {report}.")


def _dates_among(text: list[str], X: "pl.DataFrame") -> list[str]:
    """Of the columns that were asked for as text, those that `compare` would read after all."""
    from minrisk.tables.parsing.numbers_stored_as_text import quantities_in
    from minrisk.tables.schema import loose

    named = (each for each in X if loose(each.name) in map(loose, text))
    levels = {each.name: each.drop_nulls().cast(str).unique().sort().to_list() for each in named}
    return [name for name, each in levels.items() if quantities_in(each) == "dates"]
