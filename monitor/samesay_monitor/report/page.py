"""A report as one web page that needs nothing else: no script, font or image is fetched."""

import re
from base64 import b64encode
from typing import NamedTuple

import jinja2

from samesay.formats import describe
from samesay_monitor.report import sections, tables
from samesay_monitor.report.plots import group_plots
from samesay_monitor.report.summary import Report, title
from samesay_monitor.unlike_lines import spaces_shown, unlike_lines

# A line up to the first character of its value: all that a format changes in most fields.
_OPENING = re.compile(r"[^:：]*[:：] *")
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")


class Line(NamedTuple):
    marked: str  # the opening, where the other prompt writes it differently
    rest: str


def marked_lines(prompt: str, other: str) -> list[Line]:
    lines = prompt.split("\n")
    return [
        _marked(line) if unlike else Line("", line)
        for line, unlike in zip(lines, unlike_lines(lines, other.split("\n")), strict=True)
    ]


def _marked(line: str) -> Line:
    if opening := _OPENING.match(line):
        return Line(opening[0].replace(" ", "·"), line[opening.end() :])
    return Line(spaces_shown(line, "·"), "")


def render(report: Report) -> str:
    return render_page(
        __package__,
        "report.html",
        report=report,
        sections=sections,
        title=title,
        describe=describe,
        group_plots=group_plots,
        marked_lines=marked_lines,
    )


def render_page(package: str, template: str, **values: object) -> str:
    """A template of `package`, which can use the report's parts and style."""
    loaders = [jinja2.PackageLoader(name, "templates") for name in (package, __package__)]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda data: b64encode(data).decode()
    page = environment.get_template(template).render(tables=tables, **values)
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], page)
