"""A probe's findings as one web page that needs nothing else."""

from samesay_monitor.report.page import render_page
from samesay_server.model.probe import plots, sections
from samesay_server.model.probe.findings import Findings


def render(findings: Findings) -> str:
    return render_page(__package__, "probe.html", findings=findings, sections=sections, plots=plots)
