"""The commands that say what a saved model does with its columns."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from minrisk.cli import options
from minrisk.cli.output import check_destination, drawing, note, print_json

Background = Annotated[
    Path | None,
    Option(metavar="FILE", help="Rows to measure reasons from; by default, those of training."),
]

_ROWS_AT_ONCE = 8192


def explain(
    model_file: options.SavedModel,
    file: options.Data,
    *,
    output: options.Output = None,
    background: Background = None,
    reading: options.Reading,
) -> None:
    """Write each column's part in each row's prediction.

    That part is its Shapley value.
    """
    import polars as pl

    import minrisk
    from minrisk.cli.inputs import map_chunks
    from minrisk.tables.files.writing import write_table

    check_destination(output, file, model_file, *filter(None, [background]))
    model = minrisk.load(model_file)
    prepared = _prepared(model, background, reading)

    def values_in(source: Any, n_before: int) -> Any:
        why = prepared.explain(source.typed(source.for_model(model)))
        if not n_before:
            note(f"A row's values and its base add up to {why.outcome}.")
        return why.as_table().with_columns(pl.col("row") + n_before + 1)

    write_table(map_chunks(file, reading, values_in), output)


def reasons_by(
    model: Any, count: int | None, background: Path | None, reading: Any
) -> Callable[[Any], dict[str, Any]]:
    """A function from rows to the columns that `predict --reasons` adds."""
    import polars as pl

    from minrisk.core.errors import require
    from minrisk.core.setting_checks import whole_number

    if count is None:
        require(background is None, "--background is for --reasons.")
        return lambda _: {}
    count, prepared = whole_number("--reasons", count, 1), _prepared(model, background, reading)

    def reasons_for(X: Any) -> dict[str, Any]:
        parts = [*X.iter_slices(_ROWS_AT_ONCE)] or [X]
        return pl.concat(prepared.explain(part).reasons(count) for part in parts).to_dict()

    return reasons_for


def _prepared(model: Any, background: Path | None, reading: Any) -> Any:
    from minrisk.cli.inputs import model_rows_in
    from minrisk.interpret.explanation import PreparedModel

    if background is None:
        return PreparedModel(model)
    with model_rows_in(background, reading, model) as (X, _):
        return PreparedModel(model, X)


def importance(
    model_file: options.SavedModel,
    file: options.Data,
    *,
    target: options.KnownTarget = None,
    loss: options.Loss = None,
    groups: options.Groups = None,
    weights: options.Weights = None,
    weighting: options.Weighting = "auto",
    repeats: Annotated[int | None, Option(metavar="COUNT", help="Of each shuffle.")] = None,
    seed: Annotated[int, Option(metavar="NUMBER", help="For the shuffles.")] = 0,
    plot: options.Plot = None,
    reading: options.Reading,
    json: options.Json = False,
) -> None:
    """Rank the columns by how much a model relies on them.

    It measures how much worse the model does on held-out rows when each column is shuffled.
    """
    import minrisk
    from minrisk.cli.inputs import labelled_rows_in
    from minrisk.core.display import Grid, as_text, plus_minus
    from minrisk.interpret.permutation_importance import judging_loss

    draw = drawing("importance", plot, file, model_file)
    model = minrisk.load(model_file)
    measure = judging_loss(model, loss).measure
    with labelled_rows_in(file, reading, model, target, groups, weights) as labelled:
        X, y, sample_weight, group_of_row = labelled
        table = minrisk.importance(
            model, X, y, loss=loss, sample_weight=sample_weight, weighting=weighting,
            groups=group_of_row, n_repeats=repeats, random_state=seed,
        )  # fmt: skip
    draw(table)
    if json:
        print_json({"measure": measure, "n_rows": len(X), "columns": table.to_dicts()})
    else:
        rows = [[name, plus_minus(rise, se)] for name, rise, se in table.rows()]
        print(as_text([Grid(["column", f"rise in {measure} ± SE"], rows)]))


def effects(
    model_file: options.SavedModel,
    file: options.Data,
    *,
    column: Annotated[str, Option("--column", metavar="COLUMN", help="The column to vary.")],
    values: Annotated[int, Option(metavar="COUNT", help="The most values to try.")] = 30,
    weights: options.Weights = None,
    plot: options.Plot = None,
    reading: options.Reading,
    json: options.Json = False,
) -> None:
    """Show how the prediction changes with one column.

    The curve is the mean prediction if every row had each of its values in turn.
    """
    import minrisk
    from minrisk.cli.inputs import model_rows_in
    from minrisk.core.display import Grid, as_text, figure
    from minrisk.tables.frame_columns import level_name

    draw = drawing("effects", plot, file, model_file)
    model = minrisk.load(model_file)
    with model_rows_in(file, reading, model, weights) as (X, sample_weight):
        table = minrisk.effects(model, X, column, n_values=values, sample_weight=sample_weight)
    draw(table)
    if json:
        print_json({"column": table["column"][0], "values": table.drop("column").to_dicts()})
        return
    curves = table.partition_by("class") if "class" in table.columns else [table]
    names = [
        f"probability of {level_name(each['class'][0])}" if "class" in each else "prediction"
        for each in curves
    ]
    rows = [
        ["(missing)" if value is None else level_name(value), f"{share:.1%}"]
        + [figure(each["estimate"][i]) for each in curves]
        for i, (value, share) in enumerate(curves[0]["value", "share"].rows())
    ]
    print(as_text([Grid([table["column"][0], "share of rows", *names], rows)]))
