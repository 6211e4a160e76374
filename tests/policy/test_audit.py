"""In a script, "-" is a reply with no answer, and "!" a call that failed."""

import runpy
from pathlib import Path
from random import Random

import pytest

from samesay.answers import Reading
from samesay.policy.audit import Audit, audit_of
from samesay.policy.budget import Allowance, Sampler
from samesay.policy.check import Check
from samesay.policy.evidence import Ask, Evidence, Outcome
from samesay.policy.plan import Plan
from samesay.profile import Profile

PROFILE = Profile(mode="flag", exhaustive=True)


def outcome(ask, answer, greedy):
    if answer == "!":
        return Outcome(ask, failure="upstream_error")
    return Outcome(ask, Reading(None, "unparsed") if answer == "-" else Reading(answer), greedy)


def audit(answers, repeats=None, *, sampled=False, greedy=True, order=PROFILE.order):
    said = dict(zip(order, answers, strict=False))
    primary = outcome(Ask(order[0]), answers[0], greedy and not sampled)
    evidence, again = Evidence(primary, list(said)[1:], audited=True), said | (repeats or {})
    ended = Check(Plan.of(PROFILE), evidence).play(
        lambda ask: outcome(ask, (again if ask.repeat else said)[ask.format], greedy)
    )
    return audit_of(ended.evidence), ended.status, len(ended.evidence.outcomes)


def found(pairs, noisy, of=28):
    return Audit(pytest.approx(pairs / of), noisy)


@pytest.mark.parametrize(
    ("answers", "options", "result", "status", "calls"),
    [
        ("AAAAAAAA", {}, found(0, False), "consistent", 8),
        ("AAAAAAAB", {}, found(7, False), "inconsistent", 8),
        ("AAAABBCC", {}, found(20, False), "inconsistent", 8),
        ("AAAAAAAA", {"repeats": {4: "B"}}, found(0, True), "noisy", 8),
        ("AAAAAAAA", {"repeats": {4: "-"}}, found(0, None), "consistent", 8),
        ("AAB-----", {}, found(2, False, of=3), "inconsistent", 8),
        ("-AAAAAAA", {}, found(0, None), "unchecked", 8),
        ("BAAAAAAA", {"sampled": True, "repeats": {4: "A"}}, found(0, False), "noisy", 9),
        ("AAAAAAAA", {"sampled": True, "repeats": {4: "B"}}, found(7, False), "inconsistent", 9),
        ("AAAAAAAA", {"sampled": True, "repeats": {3: "B"}}, found(0, True), "noisy", 9),
        ("AAAAAAAA", {"greedy": False, "repeats": {4: "B"}}, found(0, True), "noisy", 8),
        ("ABAAAAAA", {"greedy": False, "repeats": {3: "!"}}, found(7, False), "unchecked", 9),
        ("BAAAAAAAA", {"order": (None, *range(8))}, found(0, False), "inconsistent", 9),
        ("A-------", {}, "unparsed", "unchecked", 8),
        ("AAAAAAA!", {}, "upstream_error", "consistent", 8),
        ("A", {}, "no_fields", "unchecked", 1),
    ],
)
def test_an_audit(answers, options, result, status, calls):
    assert audit(answers, **options) == (result, status, calls)


def test_an_audit_that_lacks_a_format_does_not_count():
    evidence = Evidence(outcome(Ask(4), "A", True), [3, 1], audited=True)
    evidence = evidence.plus([outcome(Ask(3), "A", True), outcome(Ask(4, True), "A", True)])
    assert audit_of(evidence, "deadline") == "deadline"


@pytest.mark.parametrize("share", [0.003, 0.3, 0.77, 1])
def test_the_sampler_never_strays_from_its_share(share):
    sampler, picked = Sampler(share, Random(0)), 0
    for requests in range(1, 5000):
        picked += sampler.picks()
        assert abs(picked - requests * share) <= 1


@pytest.mark.parametrize(
    ("keys", "audits"),
    [
        ({"mode": "watch"}, 10),
        ({"mode": "watch", "budget": 9}, 1800),
        ({"mode": "watch", "audit_budget": 0.9}, 360),
        ({"mode": "watch", "exhaustive": True}, 3600),
        ({"mode": "flag", "budget": 1, "exhaustive": True}, 0),
        ({"mode": "vote", "audit_budget": 90}, 3600),
    ],
)
def test_how_many_of_3600_requests_are_audited(keys, audits):
    sampler = Allowance.of(
        profile := Profile(**keys), profile.mode, profile.formats, Random(0)
    ).audits
    assert (sum(sampler.picks() for _ in range(3600)) if sampler else 0) == audits


def test_the_rates_are_unbiased_and_their_intervals_cover():
    simulation = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "audits.py")
    for truth, mean, error, covered in simulation["simulate"](300).values():
        assert abs(mean - truth) < 3 * error
        assert covered >= 0.93
