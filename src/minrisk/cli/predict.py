import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from minrisk.cli import options
from minrisk.cli.output import check_destination


def predict(
    model_file: options.SavedModel,
    file: options.Data,
    output: Annotated[
        Path | None,
        Option(metavar="FILE", help="A CSV, TSV or Parquet file; by default, standard output."),
    ] = None,
    interval: Annotated[
        float | None, Option(metavar="LEVEL", help="Add bounds at this level, such as 0.95.")
    ] = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
) -> None:
    """Write a table's rows again, with predictions and probabilities."""
    import polars as pl

    import minrisk
    from minrisk.base.estimators import Classifier
    from minrisk.cli.inputs import read_for_model
    from minrisk.core.errors import listing, require
    from minrisk.core.settings import check_level
    from minrisk.tables.reading import TableFile, is_parquet, naming
    from minrisk.tables.series import level_name
    from minrisk.tables.writing import write_delimited, write_table

    check_destination(output, file, model_file)
    model = minrisk.load(model_file)
    if interval is not None:
        check_level(interval)
        require(
            hasattr(model, "confidence_interval"),
            f"A {type(model).__name__} has no intervals. Use inference-forest or logistic.",
        )
    with naming(file):
        source = TableFile.open(file, sheet, encoding, decimal)
        X = read_for_model(source, model, [], decimal)
        if isinstance(model, Classifier) and hasattr(model, "predict_proba"):
            probabilities = model.predict_proba(X)
            added = {"prediction": pl.Series(model._decide(probabilities).tolist())}
            for label, column in zip(model.classes_.tolist(), probabilities.T, strict=True):
                added[f"probability_{level_name(label)}"] = pl.Series(column)
        else:
            added = {"prediction": pl.Series(model.predict(X).tolist())}
        if interval is not None:
            added |= {
                name: pl.Series(values) for name, values in _bounds(model, X, interval).items()
            }
        taken = [name for name in added if name in source.cells.columns]
        require(not taken, f"It already has {listing(taken)}. Rename or remove that column.")

    rows = source.cells
    if output is not None and is_parquet(output) and source.separator is not None:
        rows = pl.DataFrame(
            [
                X[name] if name in X.columns else source.best_effort(name, decimal)
                for name in rows.columns
            ]
        )
    scored = rows.hstack(pl.DataFrame(added))
    if output is None or output == Path("-"):
        write_delimited(scored, sys.stdout.buffer)
    else:
        write_table(scored, output)


def _bounds(model: Any, X: Any, level: float) -> dict[str, Any]:
    from minrisk.tables.series import level_name

    confidence = model.confidence_interval(X, level)
    if confidence.ndim == 2:
        pairs = {"mean": confidence, "prediction": model.prediction_interval(X, level)}
    else:
        names = [f"probability_{level_name(label)}" for label in model.classes_.tolist()]
        pairs = dict(zip(names, confidence.swapaxes(0, 1), strict=True))
    return {
        f"{name}_{end}": pair[:, i]
        for name, pair in pairs.items()
        for i, end in enumerate(("lower", "upper"))
    }
