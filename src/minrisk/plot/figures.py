"""Figures as Matplotlib objects, made without pyplot so that they need no screen."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from minrisk.core.errors import require
from minrisk.core.files import PathLike, replacing

if TYPE_CHECKING:
    import polars as pl

_FORMATS = ("png", "svg", "pdf")


def format_of(path: PathLike) -> str:
    suffix = Path(path).suffix.lower().removeprefix(".")
    require(suffix in _FORMATS, f"{path}: A figure's name must end in .png, .svg or .pdf.")
    return suffix


def save_figure(figure: Figure, path: PathLike) -> None:
    kind = format_of(path)
    with replacing(path) as stream:
        figure.savefig(stream, format=kind, dpi=150)


def measured_against_predicted(title: str, claims: "pl.DataFrame", n_errors: float) -> Figure:
    """A line for each row of a finding's table."""
    figure = Figure((9, 1.8 + 0.4 * len(claims)), layout="constrained")
    axes, places = figure.subplots(), range(len(claims))
    axes.errorbar(
        claims["measured"],
        places,
        xerr=n_errors * claims["se"],
        fmt="o",
        label=f"measured ± {n_errors} SE",
    )
    axes.scatter(claims["predicted"], places, s=250, c="tab:red", marker="|", label="predicted")
    labels = [
        f"{case}  ({relation}){'' if holds else ' FAILS'}"
        for case, relation, holds in claims.select("case", "relation", "holds").iter_rows()
    ]
    axes.set_yticks(places, labels, parse_math=False)
    axes.set_ylim(len(claims) - 0.5, -0.5)
    figure.suptitle(textwrap.fill(title, 100), fontsize="medium", parse_math=False)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure
