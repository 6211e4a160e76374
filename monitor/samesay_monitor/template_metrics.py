"""Prometheus metrics by model and template. `Naming` keeps both labels within their caps."""

from prometheus_client import CollectorRegistry, Counter, Summary

from samesay_monitor.observations import Observation
from samesay_monitor.tallies import Tally

_LABELS = ("model", "template")


class TemplateMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(name: str, text: str, *more: str) -> Counter:
            return Counter(name, text, (*_LABELS, *more), namespace="samesay", registry=registry)

        def by_set(name: str, text: str, *more: str) -> Counter:
            """More formats find more flips, so these must not be added up across sets."""
            return counter(name, text, "format_set", *more)

        self._requests = counter(
            "template_requests_total",
            "Answered requests by the format that the caller wrote: 0 to 7, mixed, or none.",
            "format",
        )
        self._confidence = Summary(
            "samesay_template_confidence",
            "Probability of the primary's answer.",
            _LABELS,
            registry=registry,
        )
        self._flips = by_set(
            "template_flips_total",
            "Inconsistent verdicts, from audits and other checks. Not a basis for a rate.",
        )
        self._audits = by_set("audits_total", "Requests picked at random and asked in full.")
        self._inconsistent = by_set(
            "audit_inconsistent_total",
            "Audits in which formats disagreed. Over audits, the setwise inconsistency rate.",
        )
        self._disagreement = by_set(
            "audit_disagreement_total",
            "Each audit's share of format pairs that disagreed, added up. Over audits, the "
            "pairwise inconsistency rate.",
        )
        self._controls = by_set(
            "audit_controls_total", "Audits in which a prompt and its repeat both had an answer."
        )
        self._noisy = by_set(
            "audit_noisy_total",
            "Audits in which a repeat changed the answer. Over controls, the noise floor.",
        )
        self._gate_flips = by_set(
            "gate_flips_total",
            "Flips that audits found under a tuned gate, by whether the gate alone would have "
            "found them: caught or missed.",
            "result",
        )
        self._promised = by_set(
            "gate_promised_total",
            "How many of those flips the tuned policy promised to catch. It is stale if fewer "
            "are caught.",
        )
        self._series: dict[tuple[str, ...], tuple[Counter, Summary]] = {}

    def record(self, observation: Observation) -> None:
        labels = observation.model, observation.template.name, observation.format_set
        key = (*labels, observation.format)
        requests, confidence = self._series.get(key) or self._open(key)
        requests.inc()
        if observation.confidence is not None:
            confidence.observe(observation.confidence)
        if observation.verdict["status"] == "inconsistent":
            self._flips.labels(*labels).inc()
        if observation.audit:
            found = Tally().with_audit(observation.audit)
            self._audits.labels(*labels).inc(found.audits)
            self._inconsistent.labels(*labels).inc(found.audit_inconsistent)
            self._disagreement.labels(*labels).inc(found.audit_disagreement)
            self._controls.labels(*labels).inc(found.audit_controls)
            self._noisy.labels(*labels).inc(found.audit_noisy)
            if catch := observation.audit.catch:
                self._gate_flips.labels(*labels, "caught").inc(catch.caught)
                self._gate_flips.labels(*labels, "missed").inc(not catch.caught)
                self._promised.labels(*labels).inc(catch.promise)

    def _open(self, key: tuple[str, ...]) -> tuple[Counter, Summary]:
        """Audits are rare, and `rate` misses the first increase of a series that it never saw."""
        model, template, format_set, written = key
        rare = self._audits, self._inconsistent, self._disagreement, self._controls, self._noisy
        for counter in (self._flips, *rare):
            counter.labels(model, template, format_set)
        requests = self._requests.labels(model, template, written)
        self._series[key] = requests, self._confidence.labels(model, template)
        return self._series[key]
