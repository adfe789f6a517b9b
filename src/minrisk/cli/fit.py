from pathlib import Path
from typing import Annotated

from typer import Option

from minrisk.cli import options
from minrisk.cli.output import check_destination, note


def fit(
    file: options.Data,
    target: options.Target,
    method: Annotated[str, Option(metavar="NAME", help="A method, such as tree or forest.")],
    save: Annotated[Path, Option(metavar="MODEL", help="Save the model here.")],
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="A setting. Repeatable.")
    ] = None,
    cost: options.Cost = None,
    groups: options.Groups = None,
    weights: options.Weights = None,
    drop: options.Drop = None,
    task: options.Task = None,
    text: options.Text = None,
    decimal: options.Decimal = None,
) -> None:
    """Fit one method to a table, and save the model."""
    import minrisk
    from minrisk.assess.comparison import CLASSIFICATION
    from minrisk.assess.crossvalidation import with_costs
    from minrisk.assess.registry import make_model
    from minrisk.cli.inputs import parse_settings, read_training
    from minrisk.tables.reading import naming

    check_destination(save, file)
    with naming(file):
        data = read_training(file, target, task, cost, groups, weights, drop, text, decimal)
    model = with_costs(make_model(method, data.task == CLASSIFICATION), data.costs)
    model.set_params(**parse_settings(settings or [], model))
    with naming(file):
        model.fit(data.X, data.y, data.sample_weight, data.groups)
    minrisk.save(model, save)
    note(f"Fitted the {method} to {len(data.y):,} rows, and saved it to {save}.")
