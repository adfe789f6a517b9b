import dataclasses
from typing import Annotated

from typer import Option

from minrisk.cli import options
from minrisk.cli.output import drawing, print_json


def gains(
    model_file: options.SavedModel,
    file: options.Data,
    *,
    target: options.KnownTarget = None,
    positive: options.Positive = None,
    budget: Annotated[
        float | None,
        Option(metavar="ROWS", help="Give the threshold for so many rows, or a share below 1."),
    ] = None,
    recall: Annotated[
        float | None, Option(metavar="SHARE", help="Give the threshold that catches this share.")
    ] = None,
    cost: options.Cost = None,
    plot: options.Plot = None,
    weights: options.Weights = None,
    reading: options.Reading,
    json: options.Json = False,
) -> None:
    """Say what acting on the likeliest rows catches.

    Give it labelled rows that are new to the model.
    """
    import minrisk
    from minrisk.cli.inputs import labelled_rows_in
    from minrisk.cli.option_parsing import parse_costs, parse_label
    from minrisk.core.errors import require

    draw = drawing("gains", plot, file, model_file)
    model = minrisk.load(model_file)
    require(
        hasattr(model, "classes_") and hasattr(model, "predict_proba"),
        f"Gains need probabilities of classes, which the model in {model_file} does not give.",
    )
    labels = model.classes_.tolist()
    with labelled_rows_in(file, reading, model, target, None, weights) as rows:
        X, y, sample_weight, _ = rows
        present = model._read_known_target(y).values
        scores = model.predict_proba(X)[:, [k for k in range(len(labels)) if k in present]]
        named = parse_label(positive, model.classes_)
        if named is None and len(labels) == 2 and model.class_order_ is not None:
            named = labels[model.class_order_[1]]
        result = minrisk.gains(y, scores, positive=named, sample_weight=sample_weight)
    cutoff = None
    if budget is not None or recall is not None or cost:
        is_count = budget is not None and budget >= 1 and budget.is_integer()
        cutoff = result.cutoff(
            budget=int(budget or 0) if is_count else budget,
            recall=recall,
            costs=parse_costs(cost, model.classes_) if cost else None,
        )
    draw(result)
    if json:
        facts = {"positive": result.positive, "base_rate": result.base_rate}
        facts |= {"table": result.table.to_dicts(), "cutoff": cutoff and dataclasses.asdict(cutoff)}
        print_json(facts)
    else:
        print(result if cutoff is None else f"{result}\n\n{cutoff}")
