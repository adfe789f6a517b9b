from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from minrisk.cli import options
from minrisk.cli.output import check_destination, print_json

_CHECKS = "bayes, plug-in, centred-forest, consistency, training-error, averaging or bootstrap."


def simulate(
    check: Annotated[str, Argument(metavar="CHECK", help=_CHECKS)],
    figure: Annotated[
        Path | None, Option(metavar="FILE", help="Draw it, as PNG, SVG or PDF.")
    ] = None,
    seed: Annotated[int, Option(metavar="NUMBER", help="Seeds the samples.")] = 0,
    as_json: options.Json = False,
) -> None:
    """Check a result of the theory by simulation. The exit status is 1 if it does not hold."""
    import minrisk.simulate

    check_destination(figure)
    if figure is not None:
        from minrisk.plot.canvas import format_of

        format_of(figure)
    finding = minrisk.simulate.check(check, seed)
    if as_json:
        print_json(
            {
                "statement": finding.statement,
                "holds": finding.holds,
                "claims": finding.table.to_dicts(),
            }
        )
    else:
        print(finding)
    if figure is not None:
        finding.save_figure(figure)
    raise typer.Exit(int(not finding.holds))
