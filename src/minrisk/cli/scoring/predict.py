from typing import Annotated, Any

from typer import Option

from minrisk.cli import options
from minrisk.cli.output import check_destination
from minrisk.cli.scoring.interpret import Background, reasons_by


def predict(
    model_file: options.SavedModel,
    file: options.Data,
    *,
    output: options.Output = None,
    interval: Annotated[
        float | None, Option(metavar="LEVEL", help="Add bounds or sets at a level, such as 0.95.")
    ] = None,
    reasons: Annotated[
        int | None, Option(metavar="COUNT", help="Add each row's main reasons, in words.")
    ] = None,
    background: Background = None,
    reading: options.Reading,
) -> None:
    """Add predictions and probabilities to a table's rows."""
    import minrisk
    from minrisk.assess.prediction_columns import require_intervals
    from minrisk.cli.inputs import map_chunks
    from minrisk.tables.files.parquet_and_arrow import is_parquet
    from minrisk.tables.files.writing import write_table

    check_destination(output, file, model_file, *filter(None, [background]))
    model = minrisk.load(model_file)
    require_intervals(model, interval)
    is_typed = output is not None and is_parquet(output)
    give_reasons = reasons_by(model, reasons, background, reading)
    scored = map_chunks(
        file, reading, lambda source, _: _score(source, model, interval, give_reasons, is_typed)
    )
    write_table(scored, output)


def _score(source: Any, model: Any, level: float | None, give_reasons: Any, is_typed: bool) -> Any:
    """The cells as they are stored or, for Parquet, typed; and then the predictions."""
    import polars as pl

    from minrisk.assess.prediction_columns import scored_columns
    from minrisk.core.errors import listing, require

    rows = source.labelled_cells()
    X = source.typed(source.for_model(model))
    added = scored_columns(model, X, level) | give_reasons(X)
    taken = [name for name in added if name in rows.columns]
    require(not taken, f"It already has {listing(taken)}. Rename or remove that column.")
    if is_typed and source.parser is not None:
        rows = pl.DataFrame(
            [X[name] if name in X.columns else source.best_effort(name) for name in rows.columns]
        )
    return rows.hstack(pl.DataFrame(added | {"prediction": added["prediction"].tolist()}))
