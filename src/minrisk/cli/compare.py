from pathlib import Path
from typing import Annotated

from typer import Option

from minrisk.cli import options
from minrisk.cli.output import check_destination, note, print_json


def compare(
    file: options.Data,
    target: options.Target,
    method: Annotated[
        list[str] | None, Option(metavar="NAME", help="Compare only these. Repeatable.")
    ] = None,
    cost: options.Cost = None,
    save: Annotated[Path | None, Option(metavar="MODEL", help="Save the best model here.")] = None,
    groups: options.Groups = None,
    weights: options.Weights = None,
    drop: options.Drop = None,
    task: options.Task = None,
    folds: Annotated[int, Option(min=2, metavar="COUNT", help="How many folds.")] = 5,
    seed: Annotated[int, Option(min=0, metavar="NUMBER", help="Seeds the folds and methods.")] = 0,
    text: options.Text = None,
    decimal: options.Decimal = None,
    json: options.Json = False,
) -> None:
    """Cross-validate every method on a table, and fit the best."""
    import minrisk
    from minrisk.cli.inputs import read_training
    from minrisk.tables.reading import naming

    check_destination(save, file)
    with naming(file):
        data = read_training(file, target, task, cost, groups, weights, drop, text, decimal)
        result = minrisk.compare(**data._asdict(), methods=method, cv=folds, random_state=seed)
    if json:
        summary = {"best": result.best_method_, "task": result.task, "measure": result.measure}
        print_json(summary | {"methods": result.table.to_dicts(), "notes": result.notes})
    else:
        print(result)
    if save is not None:
        minrisk.save(result.best_, save)
        note(f"Saved the {result.best_method_} to {save}.")
