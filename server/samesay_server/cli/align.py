"""`samesay align`: train an adapter that gives one answer in every format."""

import json
import os
import shlex
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from samesay.errors import SamesayError, explain
from samesay_server.cli.common import ConfigOption, JsonOption, printable
from samesay_server.cli.progress import progress
from samesay_server.cli.report import show_section, wide_console
from samesay_server.model.align.settings import Method, Settings
from samesay_server.model.launcher import DEFAULT_MODEL, require_peft
from samesay_server.settings import load_settings


def _number(help: str, metavar: str = "N") -> Any:
    return typer.Option(metavar=metavar, help=help)


def align(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A question set, or logged requests.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The adapter's folder. The same command resumes.")
    ],
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="A Hugging Face Hub name, or a folder.")
    ] = None,
    method: Annotated[
        Method | None, typer.Option(help="By default aligned, or with no gold, unlabelled.")
    ] = None,
    limit: Annotated[int | None, _number("Use only the file's first items.")] = None,
    steps: Annotated[int | None, _number("By default one pass, and 30 at least.")] = None,
    batch_items: Annotated[int, _number("Items in a step, 2 or more.")] = Settings().batch_items,
    learning_rate: Annotated[float, _number("At its peak.", "RATE")] = Settings().learning_rate,
    centre: Annotated[
        bool, typer.Option(help="Take the model's bias out of its own labels.")
    ] = True,
    eval_items: Annotated[int, _number("The most items to hold out.")] = Settings().eval_items,
    max_tokens: Annotated[int, _number("The longest reply.")] = Settings().max_tokens,
    seed: Annotated[int, _number("For the split, the order and the first weights.")] = 0,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a LoRA adapter that gives one answer in every format."""
    configured = load_settings(config, model=model, formats="study")
    try:
        settings = Settings(
            method=method,
            limit=limit,
            steps=steps,
            batch_items=batch_items,
            learning_rate=learning_rate,
            centre=centre,
            eval_items=eval_items,
            max_tokens=max_tokens,
            seed=seed,
        )
    except ValidationError as error:
        raise SamesayError(f"Bad flag: --{explain(error).replace('_', '-')}") from None
    require_peft("Training an adapter")
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # or a busy core stalls every thread
    # Imported late: torch takes seconds, which no other command should pay.
    from samesay_server.model.align.job import align as train
    from samesay_server.model.align.results import LEGEND, advice, cell_table, heading, warnings

    name = configured.model or DEFAULT_MODEL
    try:
        results, record = train(file, out, name, settings, configured.profile(), _stage, _say)
    except KeyboardInterrupt:
        _say("Stopped. The same command goes on from the last checkpoint.")
        raise
    if as_json:
        print(json.dumps(record, indent=2))
    else:
        show_section(wide_console(), heading(results), [], map(cell_table, results.table))
        print(LEGEND, flush=True)
    for warning in warnings(results):  # last, where they do not scroll away
        _say(warning)
    if results.collapse:
        raise SamesayError(
            f"The model has collapsed: {printable(results.collapse)}. No adapter was written. "
            + advice(results)
        )
    _say(f"The adapter is in {out}. To use it: samesay serve --adapter {shlex.quote(str(out))}")


def _say(text: str) -> None:
    print(text, file=sys.stderr)


def _stage(name: str, done: int, total: int) -> AbstractContextManager[Callable[[], None]]:
    _say(name + (f", resumed after {done:,} of {total:,}" if done else ""))
    return progress(done, total)
