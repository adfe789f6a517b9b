"""The options of `minrisk fit` that only some methods take."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from minrisk.base.estimators import Model
from minrisk.core.errors import listing, require
from minrisk.linear.formulas.parsing import named_columns
from minrisk.tables.dataset import Dataset


def apply_options(model: Model, method: str, **options: str | None) -> None:
    """Each one that is given is the setting of the same name."""
    for name, value in options.items():
        if value is not None:
            require(name in model.get_params(), f"The method {method} takes no --{name}.")
            model.set_params(**{name: value})


def apply_directions(
    model: Model, method: str, rising: Sequence[str], falling: Sequence[str]
) -> None:
    if rising or falling:
        require(
            "monotonic_cst" in model.get_params(),
            f"The method {method} takes no --rising or --falling. The boosters do.",
        )
        both = {*rising} & {*falling}
        require(not both, f"{listing(sorted(both))} cannot be both --rising and --falling.")
        model.set_params(monotonic_cst=dict.fromkeys(rising, 1) | dict.fromkeys(falling, -1))


def with_named_columns(
    model: Model, data: Dataset, keep: Sequence[str]
) -> tuple[Dataset, list[str]]:
    """The columns that a formula, an exposure or a constraint names are kept as they are.

    A formula without a `.` needs no others, so the saved model asks for no others either.
    """
    formula, exposure = getattr(model, "formula", None), getattr(model, "exposure", None)
    schema, names = data.table.schema, data.table.schema.all_names
    named, has_dot = (
        ([], True) if formula is None else named_columns(formula, names, data.target.name)
    )
    named = sorted({*named, *([] if exposure is None else schema.places([exposure]))})
    if named and not has_dot:
        data = dataclasses.replace(data, table=data.table.select(np.array(named)))
        keep = [name for name in keep if name not in names]
    constrained = getattr(model, "monotonic_cst", None)
    constrained = list(constrained) if isinstance(constrained, dict) else []
    return data, [*keep, *(names[j] for j in named), *constrained]
