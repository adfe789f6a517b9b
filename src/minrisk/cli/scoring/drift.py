from minrisk.cli import options
from minrisk.cli.output import print_json


def drift(
    model_file: options.SavedModel,
    file: options.Data,
    *,
    reading: options.Reading,
    json: options.Json = False,
) -> None:
    """Say which columns differ from the model's training rows."""
    import minrisk
    from minrisk.cli.inputs import model_rows_in

    model = minrisk.load(model_file)
    with model_rows_in(file, reading, model) as (X, _):
        result = minrisk.drift(model, X)
    if json:
        columns = result.table.to_dicts()
        print_json({"n_rows": result.n_rows, "drifted": result.drifted, "columns": columns})
    else:
        print(result)
