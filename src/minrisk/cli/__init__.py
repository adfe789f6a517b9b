"""The `minrisk` command. Each command imports the library only when it runs, so help is instant."""

import atexit
import functools
import gc
import io
import sys
import warnings

import typer

from minrisk.cli.compile import compile
from minrisk.cli.export import export
from minrisk.cli.fitting.compare import compare
from minrisk.cli.fitting.fit import fit
from minrisk.cli.options import with_option_groups
from minrisk.cli.output import note
from minrisk.cli.scoring.conformal import conformal
from minrisk.cli.scoring.drift import drift
from minrisk.cli.scoring.evaluate import evaluate
from minrisk.cli.scoring.gains import gains
from minrisk.cli.scoring.interpret import effects, explain, importance
from minrisk.cli.scoring.predict import predict
from minrisk.cli.show import show
from minrisk.cli.simulate import simulate
from minrisk.core.errors import InputError

_OBJECTS_BETWEEN_COLLECTIONS = 2_000_000

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (
    compare,
    fit,
    predict,
    evaluate,
    gains,
    drift,
    conformal,
    show,
    explain,
    importance,
    effects,
    export,
    simulate,
    compile,
):
    app.command()(with_option_groups(_command))


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        from minrisk import __version__

        print(f"minrisk {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Print the version."
    ),
) -> None:
    """From a raw table to a tuned model, an honest error bar and an explanation."""


def main(arguments: list[str] | None = None) -> None:
    """Run a command. A user's mistake is one message and exit status 2."""
    if arguments is None:  # the process is ours, and would spend a third of its start on garbage
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        note_once = functools.cache(note)  # rows may be scored in chunks, and explained too
        warnings.showwarning = lambda message, *_, **__: note_once(str(message))
        try:
            app(arguments, prog_name="minrisk")
        except (InputError, ImportError) as error:
            note(f"Error: {error}")
            sys.exit(2)
        except OSError as error:
            note(
                f"Error: {error.filename}: {error.strerror}."
                if error.filename
                else f"Error: {error}"
            )
            sys.exit(2)
