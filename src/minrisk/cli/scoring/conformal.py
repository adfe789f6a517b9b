from pathlib import Path
from typing import Annotated

from typer import Option

from minrisk.cli import options
from minrisk.cli.output import check_destination, note


def conformal(
    model_file: options.SavedModel,
    file: options.Data,
    *,
    save: Annotated[Path, Option(metavar="MODEL", help="Save the model here, with them.")],
    prefit: Annotated[
        bool, Option("--prefit", help="The model never saw these rows, so refit nothing.")
    ] = False,
    target: options.KnownTarget = None,
    folds: Annotated[int, Option(metavar="N", help="How many folds.")] = 5,
    groups: options.Groups = None,
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="Test each period after the earlier ones.")
    ] = None,
    weights: options.Weights = None,
    weighting: options.Weighting = "auto",
    seed: Annotated[int, Option(metavar="N", help="Seeds the folds.")] = 0,
    reading: options.Reading,
) -> None:
    """Give a saved model intervals or sets.

    They are learnt from its training rows, or from new labelled ones.
    """
    import minrisk
    from minrisk.cli.inputs import labelled_rows_in
    from minrisk.tables.schema import find_columns

    check_destination(save, file)
    model = minrisk.load(model_file)
    with labelled_rows_in(file, reading, model, target, groups, weights, time) as rows:
        X, y, sample_weight, group_of_row = rows
        bounded = minrisk.conformal(
            model,
            X,
            y,
            cv="prefit" if prefit else folds,
            sample_weight=sample_weight,
            weighting=weighting,
            groups=group_of_row,
            time=None if time is None else X[:, find_columns([time], X.columns)[0]],
            random_state=seed,
        )
    minrisk.save(bounded, save)
    note(f"Measured the model's errors on {len(X):,} rows, and saved it to {save}.")
