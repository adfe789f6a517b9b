from minrisk.cli import options
from minrisk.cli.output import note, print_json


def evaluate(
    model_file: options.SavedModel,
    file: options.Data,
    *,
    target: options.KnownTarget = None,
    loss: options.Loss = None,
    positive: options.Positive = None,
    groups: options.Groups = None,
    weights: options.Weights = None,
    weighting: options.Weighting = "auto",
    reading: options.Reading,
    json: options.Json = False,
) -> None:
    """Measure a model on rows whose answers you know.

    It gives the risk, with the AUC, errors and calibration.
    """
    import minrisk
    from minrisk.assess.column_cleaning import sentinel_message
    from minrisk.assess.evaluation import evaluate
    from minrisk.cli.inputs import labelled_rows_in
    from minrisk.cli.option_parsing import parse_label
    from minrisk.tables.targets import read_response

    model = minrisk.load(model_file)
    classes = getattr(model, "classes_", None)
    with labelled_rows_in(file, reading, model, target, groups, weights) as rows:
        X, y, sample_weight, group_of_row = rows
        if classes is None and (message := sentinel_message(read_response(y).values, y.name)):
            note(f"Warning: {message}")
        named = parse_label(positive, classes)
        result = evaluate(model, X, y, loss, named, sample_weight, group_of_row, weighting)
    if json:
        print_json(result.as_data() | {"n_rows": len(X)})
    else:
        print(result)
