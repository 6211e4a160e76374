"""Labels, agreement, the distance between formats and collapse, with no model."""

import pytest
import torch

from samesay_server.model.align.asking import Asked, Said
from samesay_server.model.align.collapse import collapse
from samesay_server.model.align.figures import kappa
from samesay_server.model.align.labels import own_labels
from samesay_server.model.align.losses import format_distance


def weighing(chances, template="t"):
    said = Said(max(chances, key=chances.get), "", True, chances)
    return Asked(template, None, {3: said, 4: said})


def leaning(*shares, template="t"):
    return [weighing({"a": share, "b": 1 - share}, template) for share in shares]


def test_centring_recovers_the_answers_of_a_biased_model():
    items = leaning(0.6, 0.65, 0.7, 0.8, 0.85, 0.9)
    assert own_labels(items, 1, centre=False) == [*"aaaaaa"]
    assert own_labels(items, 1, centre=True) == [*"bbbaaa"]
    assert own_labels(items, 0.3, centre=True) == ["b", None, None, None, None, "a"]


def test_centring_leaves_sure_answers_to_unbalanced_data():
    assert own_labels(leaning(*[0.99, 0.97] * 9, 0.02, 0.02), 1, centre=True) == [*"a" * 18, *"bb"]
    assert own_labels(leaning(*[0.999, 0.98] * 9), 1, centre=True) == [*"a" * 18]


def test_each_template_is_centred_alone():
    items = leaning(*[0.6, 0.9] * 3) + leaning(*[0.1, 0.4] * 3, template="other")
    assert own_labels(items, 1, centre=True) == [*"ba" * 6]


def test_answers_that_differ_by_item_are_not_centred():
    items = [weighing({str(n): 0.7, str(n + 100): 0.3}) for n in range(10)]
    assert own_labels(items, 1, centre=True) == [*"0123456789"]


def test_kappa_is_fleiss_s_and_one_answer_has_none():
    # Agreement is 3/4, and shares of 5/8 and 3/8 give 17/32 by chance.
    found = kappa(("t", given) for given in ("aa", "aa", "bb", "ab", ["a", None]))
    assert (found.value, found.items) == (pytest.approx(7 / 15), 4)
    assert found.low < found.value < found.high
    assert kappa([("t", "aa")] * 5) is None


def test_templates_with_different_answers_do_not_raise_kappa():
    assert kappa([("one", "aa"), ("other", "xx")] * 5) is None
    guesses = [("one", given) for given in ("aa", "ab", "ba", "bb")]
    guesses += [("other", given) for given in ("xx", "xy", "yx", "yy")]
    assert kappa(guesses).value == pytest.approx(0)


def test_the_distance_between_formats_ignores_scale():
    torch.manual_seed(0)
    items, formats = torch.randn(1, 4, 1, 8), torch.randn(1, 4, 3, 8)
    assert format_distance(items.expand(1, 4, 3, 8)) == pytest.approx(0)
    assert format_distance(items + formats / 2) < format_distance(items + formats)
    assert format_distance(9 * formats) == pytest.approx(format_distance(formats), rel=1e-4)


def answering(answers, golds=None, template="t"):
    return [
        Asked(template, gold, {4: Said(answer, "", True, {})})
        for answer, gold in zip(answers, golds or [None] * len(answers), strict=True)
    ]


EVEN, UNEVEN, ONE = "ab" * 50, "a" * 96 + "b" * 4, "a" * 100


@pytest.mark.parametrize(
    ("before", "after", "golds", "taught", "collapsed"),
    [
        (EVEN, ONE, EVEN, EVEN, True),
        (ONE, ONE, EVEN, EVEN, True),
        (EVEN, UNEVEN, EVEN, EVEN, True),
        (EVEN, UNEVEN, UNEVEN, UNEVEN, False),
        (EVEN, ONE, ONE, ONE, False),
        (EVEN, ONE, None, ONE, True),
        (ONE, ONE, None, EVEN, True),
        (UNEVEN, UNEVEN, None, UNEVEN, False),
        ("ab", "aa", "ab", "ab", False),
        (EVEN, [None] * 100, EVEN, EVEN, True),
    ],
)
def test_collapse_is_told_from_unbalanced_data(before, after, golds, taught, collapsed):
    assert bool(collapse(answering(before, golds), answering(after, golds), taught)) == collapsed


def test_items_learnt_by_heart_do_not_hide_a_collapse():
    golds, given = "ab" * 30, "ab" * 10 + "a" * 40
    assert "100.0%" in collapse(answering(golds, golds), answering(given, golds), golds, seen=20)


def test_one_template_can_collapse_alone():
    other = answering("xy" * 50, template="other")
    assert "one template" in collapse(answering(EVEN) + other, answering(ONE) + other, [])
