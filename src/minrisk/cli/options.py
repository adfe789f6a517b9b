"""The arguments and options that commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Argument, Option

Data = Annotated[
    Path,
    Argument(
        metavar="FILE",
        help="Delimited text, a workbook, Parquet, Arrow, ARFF, LIBSVM, Stata, SPSS or SAS; or - "
        "for standard input.",
    ),
]
SavedModel = Annotated[Path, Argument(metavar="MODEL", help="A file written by --save.")]
Output = Annotated[
    Path | None,
    Option(metavar="FILE", help="A CSV, TSV or Parquet file; by default, standard output."),
]

KnownTarget = Annotated[
    str | None, Option(metavar="COLUMN", help="The true values; by default, as in training.")
]
Cost = Annotated[
    list[str] | None,
    Option(
        metavar="ACTUAL:PREDICTED=COST", help="The cost of one error; others cost 1. Repeatable."
    ),
]
Groups = Annotated[
    str | None, Option(metavar="COLUMN", help="Rows that share its value stay together.")
]
Weights = Annotated[str | None, Option(metavar="COLUMN", help="The weight of each row.")]
Weighting = Annotated[
    str, Option(metavar="KIND", help="counts or sampling; by default, as the weights suggest.")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Do the work on this Dask cluster.")
]
Loss = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="log, brier, zero-one or auc; or squared, absolute, squared-log, poisson or "
        "quantile:0.9.",
    ),
]
Positive = Annotated[
    str | None, Option(metavar="CLASS", help="The class of interest; by default, the rarer of two.")
]
Formula = Annotated[
    str | None, Option(metavar="TERMS", help="A linear model's terms, such as 'a * b + ns(c, 3)'.")
]
Exposure = Annotated[
    str | None, Option(metavar="COLUMN", help="For poisson, each row's time at risk or size.")
]
Rising = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="For boosting: predictions never fall as it rises. Repeatable."),
]
Falling = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="For boosting: predictions never rise as it does. Repeatable."),
]
Order = Annotated[
    str | None, Option(metavar="LOW,...,HIGH", help="The classes in their order, for ordinal.")
]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Draw it too: PNG, SVG or PDF.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


class Training(NamedTuple):
    """How `compare` and `fit` take a table."""

    target: Annotated[str, Option(metavar="COLUMN", help="The column to predict.")]
    loss: Loss = None
    cost: Cost = None
    groups: Groups = None
    weights: Weights = None
    weighting: Weighting = "auto"
    drop: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Leave a column out. Repeatable.")
    ] = None
    keep: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Use a column, or the target, as it is. Repeatable."),
    ] = None
    unlabelled: Annotated[
        str,
        Option(
            metavar="ACTION",
            help="For rows without a target: drop, error, or class to make them one.",
        ),
    ] = "drop"
    task: Annotated[
        str | None,
        Option(
            metavar="KIND", help="classification or regression; by default, as the target suggests."
        ),
    ] = None
    text: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Read a column as text. Repeatable.")
    ] = None


class Reading(NamedTuple):
    """The fields of `ReadOptions`, in its order."""

    header: Annotated[
        bool | None,
        Option(
            "--header/--no-header", help="Whether a row names the columns, if that is in doubt."
        ),
    ] = None
    missing: Annotated[
        list[str] | None,
        Option(
            metavar="VALUE", help="A word or number that means missing, such as -999. Repeatable."
        ),
    ] = None
    decimal: Annotated[
        str | None, Option(metavar="MARK", help="The decimal mark, if the file does not tell.")
    ] = None
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="The sheet, in a workbook with several.")
    ] = None
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="Of text that is neither Unicode nor Windows-1252.")
    ] = None


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """A parameter of either type above stands for all of its fields, each an option."""
    parameters: list[inspect.Parameter] = []
    groups = {}
    for name, parameter in inspect.signature(command).parameters.items():
        if parameter.annotation in (Training, Reading):
            groups[name] = parameter.annotation
            parameters += inspect.signature(parameter.annotation).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(*map(given.pop, group._fields))
        command(**given)

    by_keyword = [each.replace(kind=each.KEYWORD_ONLY) for each in parameters]
    vars(run)["__signature__"] = inspect.Signature(by_keyword)
    return run
