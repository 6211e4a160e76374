"""`samesay probe`: where the format shows inside a model.

The probe's modules are imported late, since torch would slow every command's start.
"""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from samesay.profile import Profile
from samesay_monitor.files import write_text
from samesay_monitor.replay.planner import digest
from samesay_server.cli.common import ConfigOption, JsonOption, printable
from samesay_server.cli.engine import AdapterOption
from samesay_server.cli.progress import progress
from samesay_server.cli.report import (
    HtmlOption,
    refuse_to_overwrite,
    show_section,
    wide_console,
    writing,
)
from samesay_server.model.adapters import Adapter, find_adapter
from samesay_server.model.launcher import DEFAULT_MODEL, require_peft, require_torch
from samesay_server.settings import load_settings

if TYPE_CHECKING:
    from samesay_server.model.probe.findings import Findings

T = TypeVar("T")


def probe(
    file: Annotated[Path, typer.Argument(help="A question set, or logged requests.")],
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A causal model: a Hugging Face Hub name, or a folder."),
    ] = None,
    adapter: AdapterOption = None,
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="The first N items of the file.")
    ] = None,
    as_json: JsonOption = False,
    html: HtmlOption = None,
    config: ConfigOption = None,
) -> None:
    """Measure how far the format moves each layer of a model, and whether that foretells flips."""
    require_torch("samesay probe")
    settings = load_settings(config, model=model, formats="study")
    digest(file)  # It is read twice, and a wrong name should not wait for a download.
    refuse_to_overwrite([file], [html])
    found = find_adapter(adapter, settings.model) if adapter else None
    if found:
        require_peft("An adapter")
    name = found.model if found else settings.model or DEFAULT_MODEL
    findings = _measure(file, name, found, settings.profile(), limit)
    if as_json:
        print(json.dumps(asdict(findings), indent=2, allow_nan=False))
    else:
        _show(findings)
    if html:
        from samesay_server.model.probe.page import render

        with writing():
            write_text(html, render(findings), private=False)  # figures, and no prompt


def _measure(
    file: Path, name: str, adapter: Adapter | None, profile: Profile, limit: int | None
) -> "Findings":
    # torch's threads would spin while they wait, which is slow as soon as a core is shared.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    from samesay_server.model import weights
    from samesay_server.model.engine.vocabulary import Vocabulary
    from samesay_server.model.probe.asking import observe, prepare
    from samesay_server.model.probe.findings import summarize
    from samesay_server.model.prompts import Prompts

    model, tokenizer = weights.load(name)
    prepare(model, adapter)
    label = f"{name} + {adapter.folder.name}" if adapter else name
    facts = {"model": label, "file": file.name, "device": model.device.type}
    facts["precision"] = str(model.dtype).removeprefix("torch.")
    prompts = Prompts(file, Vocabulary(model, tokenizer), profile, limit)
    # A first reading finds a bad row before any work is done.
    with progress(0, sum(1 for _ in prompts)) as advance:
        observations = observe(model, prompts)
        return summarize(_counted(observations, advance), facts, prompts.left_out)


def _counted(values: Iterable[T], advance: Callable[[], None]) -> Iterator[T]:
    for value in values:
        advance()
        yield value


def _show(findings: "Findings") -> None:
    from samesay_monitor.report.tables import count
    from samesay_server.model.probe import sections

    output = wide_console()
    heading = f"{', '.join(findings.facts.values())}: {count(findings.items, 'item')}"
    tables = [sections.layers(findings), *sections.tables(findings)]
    show_section(output, heading, sections.warnings(findings), tables)
    output.print(sections.LEGEND, end="\n\n", style="dim")
    for sentence in sections.conclusions(findings):
        output.print(printable(sentence), style="bold")
