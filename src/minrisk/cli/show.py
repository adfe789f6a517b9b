from pathlib import Path
from typing import Annotated, Any

from typer import Option

from minrisk.cli import options
from minrisk.cli.output import print_json

Training = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="A linear model's training rows, for profile intervals and likelihood-ratio tests.",
    ),
]
Effects = Annotated[
    Path | None,
    Option(metavar="FILE", help="Add a linear model's marginal effects, averaged over these rows."),
]
Format = Annotated[
    str | None,
    Option(metavar="KIND", help="markdown or latex: a linear model's table for a paper."),
]
Level = Annotated[
    float | None, Option("--level", metavar="LEVEL", help="Of a linear model's intervals: 0.95.")
]


def show(
    model_file: options.SavedModel,
    json: options.Json = False,
    format: Format = None,
    level: Level = None,
    data: Training = None,
    marginal_effects: Effects = None,
    weights: options.Weights = None,
) -> None:
    """Show what a model has learnt.

    That is its coefficients, rules or importances, and what was tuned.
    """
    import minrisk
    from minrisk.cli.inputs import labelled_rows_in, model_rows_in
    from minrisk.combine.calibrated import Calibrated
    from minrisk.core.display import as_text
    from minrisk.core.errors import require
    from minrisk.core.setting_checks import one_of
    from minrisk.linear.inference.summaries import as_grid
    from minrisk.linear.summary_methods import SummarisedModel

    model = minrisk.load(model_file)
    if all(each is None for each in (format, level, data, marginal_effects, weights)):
        sections, facts = model._explain()
    else:
        is_wrapped = isinstance(model, Calibrated) and not getattr(model, "log_scale", False)
        linear = model.estimator_ if is_wrapped else model
        require(
            isinstance(linear, SummarisedModel),
            f"A {type(linear).__name__} takes no option but --json. The others are for linear "
            "models.",
        )
        require(weights is None or data or marginal_effects, "--weights names a column of --data.")
        level = 0.95 if level is None else level
        training: list[Any] = []
        if data is not None:
            with labelled_rows_in(data, options.Reading(), model, None, None, weights) as rows:
                *training, _ = rows
        summary = model.summary(*training, level=level)
        if format is not None:
            require(not (json or marginal_effects), "--format prints only the table for a paper.")
            is_latex = one_of("--format", format, ("markdown", "latex")) == "latex"
            print(summary.to_latex() if is_latex else summary.to_markdown())
            return
        sections, facts = linear._explain(summary)
        if marginal_effects is not None:
            with model_rows_in(marginal_effects, options.Reading(), model, weights) as rows:
                table = model.marginal_effects(*rows, level=level)
            sections += ["Average marginal effects:", as_grid(table, level)]
            facts["marginal_effects"] = table.fill_nan(None).to_dicts()
    target, schema = model.target_name_, model.schema_.as_given
    if json:
        classes = {"classes": model.classes_.tolist()} if hasattr(model, "classes_") else {}
        name = type(model).__name__
        print_json(
            {"model": name, "target": target, "columns": schema.all_names, **classes, **facts}
        )
    else:
        predicts = "predicts" if target is None else f"predicts {target!r}"
        print(as_text([f"{model!r} {predicts} from {len(schema.kinds):,} columns.", *sections]))
