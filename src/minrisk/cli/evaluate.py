from typing import Annotated, Any

from typer import Option

from minrisk.cli import options
from minrisk.cli.output import print_json


def evaluate(
    model_file: options.SavedModel,
    file: options.Data,
    target: Annotated[
        str | None, Option(metavar="COLUMN", help="The true values; by default, as in training.")
    ] = None,
    groups: options.Groups = None,
    weights: options.Weights = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    json: options.Json = False,
) -> None:
    """Measure a model's risk on labelled rows, with a confusion table for classes."""
    import minrisk
    from minrisk.base.estimators import Classifier
    from minrisk.cli.inputs import read_labelled
    from minrisk.core.errors import naming
    from minrisk.tables.reading import TableFile

    model = minrisk.load(model_file)
    with naming(file):
        X, y, sample_weight, group_of_row = read_labelled(
            TableFile.open(file, sheet, encoding, decimal), model, target, groups, weights, decimal
        )
        facts: dict[str, Any] = {"n_rows": len(X)}
        if isinstance(model, Classifier):
            table = minrisk.confusion(
                y, model.predict(X), classes=model.classes_, costs=model.costs,
                sample_weight=sample_weight, groups=group_of_row,
            )  # fmt: skip
            overall, shown = table.overall, str(table)
            facts |= {
                "classes": table.classes.tolist(),
                "confusion": table.matrix.tolist(),
                "rates": table.rates.to_dicts(),
            }
        else:
            overall = minrisk.risk(
                y,
                model.predict(X),
                loss="squared",
                sample_weight=sample_weight,
                groups=group_of_row,
            )
            shown = str(overall)
    if json:
        print_json({"risk": overall.risk, "se": overall.se, "measure": overall.measure, **facts})
    else:
        print(shown)
