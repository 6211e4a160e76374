"""Private: the command line. Each command's module parses, calls and prints."""

import signal
import sys
from importlib import metadata
from typing import Annotated

import typer

from samesay.errors import SamesayError
from samesay_server.cli.align import align
from samesay_server.cli.ask import ask
from samesay_server.cli.compare import compare
from samesay_server.cli.doctor import doctor
from samesay_server.cli.engine import engine
from samesay_server.cli.export import export
from samesay_server.cli.formats import formats
from samesay_server.cli.probe import probe
from samesay_server.cli.replay import replay
from samesay_server.cli.report import report
from samesay_server.cli.serve import serve
from samesay_server.cli.tune import tune
from samesay_server.garbage import collect_seldom

app = typer.Typer(
    name="samesay",
    help="Catch answers that change with the format of the prompt.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they print local variables, keys among them
)
for command in (
    serve,
    engine,
    ask,
    formats,
    doctor,
    replay,
    report,
    compare,
    tune,
    export,
    probe,
    align,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"samesay {metadata.version('samesay')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Leaving by an exception lets a command stop the local model and close its files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    collect_seldom()
    try:
        app(prog_name="samesay")
    except SamesayError as error:
        sys.exit(f"samesay: {error}")
