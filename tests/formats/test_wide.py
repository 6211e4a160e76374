import re
from itertools import combinations, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import samesay
from samesay.answers import Reply
from samesay.formats import WIDE_FORMATS, describe
from samesay.formats.styles import STYLES, Style
from samesay.profile import Profile
from samesay.relay.prompted import Prompted
from samesay.tuned import Policy
from samesay.wire.chat import CHAT
from samesay.wire.completions import COMPLETIONS
from tests.formats.test_invariants import noise, seeded
from tests.formats.texts import DOCUMENTS
from tests.shared_data import needs_shared_data, rows

WIDE = Profile(formats="wide")
QUIZ = "Be brief.\n- No jokes\n- No lists\n\nQuestion: Why?\nOptions:\nA. sun\nB. rain\nAnswer:"
UNMARKED = {
    "python": "import os\n\n# Say hello.\ndef f():\n    return 1\n\nif f():\n    pass",
    "script": "#!/bin/sh\necho Hello there.",
    "yaml list": "- name: web\n- name: db",
    "bare diff": "- The old line.\n+ The new line.",
    "csv": "name,city\nAnn,Oslo",
    "json": '{\n"a": "It is so.",\n"b": 2\n}',
    "readme": "# Tool\n\nIt does things.\n\n- Fast\n- Small",
    "mail with options": "From: Ann\nTo: Bo\n\nPick one.\nA. tea\nB. milk",
    "fenced options": "```\nA. tea\nB. milk\n```",
    "url": "https://example.com/a?b=c",
    "verse after a colon": "The tide went out at dawn:\nAnd all was still\nUntil the night.",
}


def said(*turns, profile=WIDE, **fields):
    """A turn is a user's text, or a role and its content."""
    pairs = [("user", turn) if isinstance(turn, str) else turn for turn in turns]
    messages = [{"role": role, "content": content} for role, content in pairs]
    return Prompted(CHAT, {"messages": messages, **fields}, profile)


def written(prompted):
    return [prompted.texts(number)[-1] for number in WIDE_FORMATS]


def test_every_value_of_an_element_meets_every_value_of_each_other():
    canonical = Style(marker="A.", bullet="-")
    table = [(*one[:5], *map(bool, one[5:])) for one in (canonical, *STYLES.values())]
    columns = list(zip(*table, strict=True))
    assert [len(set(column)) for column in columns] == [3, 3, 3, 2, 2, 2, 2, 2]
    for one, other in combinations(columns, 2):
        assert set(zip(one, other, strict=True)) == set(product(one, other))


def test_an_instruction_under_a_list_is_not_put_inside_its_tags():
    prompt = "Ticket: It broke\nOptions:\nA. billing\nB. bug\nReply with the letter only."
    tagged = samesay.variants(prompt, formats="wide")[15]
    assert "<ticket>It broke</ticket>" in tagged
    assert "<options>" not in tagged


def test_the_studys_formats_keep_their_numbers():
    wide = samesay.variants(QUIZ, formats="wide")
    assert (wide[:8], len(set(wide))) == (samesay.variants(QUIZ), 16)
    assert list(WIDE_FORMATS) == list(STYLES)
    with pytest.raises(ValueError, match="'study' or 'wide'"):
        samesay.variants(QUIZ, formats="all")


def test_each_element_is_written():
    texts = dict(zip(WIDE_FORMATS, written(said(("system", QUIZ))), strict=True))
    assert texts[8] == (
        "\n    Be brief.\n    * No jokes\n    * No lists\n\n"
        "    **Question:** Why?\n    **Options:**\n    A) sun\n    B) rain\nAnswer:"
    )
    assert texts[9] == (
        "\n\nBe brief.\n\n* No jokes\n* No lists\n\n\n"
        "<question>\nWhy?\n</question>\n\n<options>\n\nA. sun\nB. rain\n</options>\nAnswer:"
    )
    assert texts[10].endswith("Question - Why?\nOptions:\n(A) sun\n(B) rain\nAnswer:")
    assert "### Question\nWhy?\n### Options\n" in texts[14]
    assert describe(10) == " Question - text↵(A) x↵* y"


def test_a_prompt_with_no_field_varies_only_in_the_wide_set():
    assert said("Is it raining?", profile=Profile()).variants() == []
    assert len(said("Is it raining?").variants()) == 7
    assert not said(" \n").can_vary


def test_the_default_order_takes_turns_and_a_given_one_is_kept():
    assert said(QUIZ).variants()[:6] == [8, 3, 9, 1, 10, 2]
    assert said(QUIZ, profile=Profile(formats="wide", order=(4, 12, 3))).variants() == [12, 3]
    assert said(QUIZ, profile=Profile(order=(4, 12, 3))).variants() == [3]


def test_a_gate_tuned_on_the_studys_set_leaves_a_prompt_with_no_field_to_the_threshold():
    shares = {"promise": 0.9, "threshold": 0.1}
    policy = Policy(models=["m"], fallback={"canonical": 4, "order": [3], **shares}, **shares)
    plain, quiz = said("Is it raining?"), said(QUIZ)
    for prompted in (plain, quiz):
        prompted.follow(policy, None)
    assert (plain.gate, quiz.gate.rules.order) == (None, (3,))


@pytest.mark.parametrize("name", [*DOCUMENTS, *UNMARKED])
def test_a_document_gets_at_most_newlines_around_it(name):
    text = (DOCUMENTS | UNMARKED)[name]
    assert {variant.strip("\n") for variant in written(said(text))} == {text}


@pytest.mark.parametrize("name", ["short mail", "response", "front matter", "script"])
def test_nothing_comes_before_a_text_whose_first_line_has_a_meaning(name):
    text = (DOCUMENTS | UNMARKED)[name]
    assert all(variant.startswith(text) for variant in written(said(text)))


@settings(seeded, max_examples=60)
@given(st.sampled_from([*DOCUMENTS.values(), *UNMARKED.values()]), st.sampled_from(["", "\n"]))
def test_a_document_inside_a_prompt_stays_whole(document, gap):
    text = f"Read it well.\n\nInput:\n{gap}{document}\n\nQuestion: Is it fine?\nAnswer:"
    assert all(f"\n{document}\n" in variant for variant in written(said(text)))


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ('Topic: tides\nVerdict: none\nEnd with "Verdict:".', "\nVerdict: none\n"),
        ("Use this format:\n- Name\n- Age\n\nTopic: tides", "\n- Name\n- Age\n"),
        ("Text: a\nMood: good\n\nText: b\nMood:", "\nMood: good\n"),
        ("Topic: tides\nLink: https://example.com/a", "https://example.com/a"),
        ("Sum up this text:\n\nIt rained all day.\n\nWe left.", "\nIt rained all day.\n\nWe left."),
        ("Which?\nA. tea\nC. milk", "\nA. tea\nC. milk"),
    ],
)
def test_the_contract_and_doubtful_text_stay(text, kept):
    for variant in written(said(text)):
        assert re.search(re.escape(kept) + r"(?!\S*</)", variant)


def test_a_dash_never_reads_as_a_minus():
    assert any("Text - five" in variant for variant in written(said("Text: five kg\nLabel:")))
    assert not any("- 5" in variant for variant in written(said("Text: 5 kg\nLabel:")))


@pytest.mark.parametrize("stop", ["\n\n", "###", "</", "**", ")", " - "])
def test_no_format_adds_a_stop_sequence_inside_the_prompt(stop):
    for variant in written(said(QUIZ, stop=[stop])):
        assert variant.strip().count(stop) == QUIZ.count(stop)


def test_only_the_callers_last_message_changes():
    turns = [("system", "Role: tutor"), QUIZ, ("assistant", "Answer: B"), "Are you sure?"]
    after = [("tool", "Result: yes"), ("assistant", "I am")]
    prompted = said(*turns, *after)
    for number in WIDE_FORMATS:
        pairs = enumerate(zip(prompted.texts(4), prompted.texts(number), strict=True))
        assert [place for place, (one, other) in pairs if one != other] == [3]
    everywhere = said(*turns, profile=Profile(formats="wide", vary="all"))
    assert everywhere.texts(8)[0] == "\n    **Role:** tutor"


def test_a_fence_may_span_the_parts_of_a_message():
    parts = ["Topic: tides\n```", "Is it so?\nA. x\nB. y", "```\nQuestion: Why?"]
    prompted = said(("user", [{"type": "text", "text": text} for text in parts]))
    assert prompted.texts(8) == [
        "\n    **Topic:** tides\n```",
        parts[1],
        "```\n    **Question:** Why?",
    ]


def test_only_a_reply_to_other_whitespace_around_a_message_may_be_returned():
    assert said(QUIZ).unreturnable(range(16)) == list(WIDE_FORMATS)
    assert said("Is it raining?").unreturnable(range(16)) == []
    assert said("Which one?\nA. tea\nB. milk").unreturnable([10, 14, 15]) == [10, 14, 15]


@pytest.mark.parametrize(
    "reply",
    [
        *("(B)", "B)", "(B) rain", "B) rain", "    B) rain", "**Answer:** (B)", "Answer - B)"),
        *("### Answer\n(B)", "<answer>B</answer>", "<answer>\nB) rain\n</answer>", "* B"),
    ],
)
def test_a_reply_that_mirrors_its_format_is_read(reply):
    assert said(QUIZ).reader(Reply("B")).read(Reply(reply)).answer == "B"


layout = st.sampled_from(["\nA. x", "\nB. y", "\n- One", "\n* Two", "\nIt is so.", "\nSee this:"])
texts = st.lists(st.one_of(noise, layout, layout), max_size=6).map("".join)


def words(text):
    """Without all that a format may add. A tag repeats its label, so closing tags go whole."""
    return re.sub(r"[\W_]", "", re.sub(r"</[^\s<>]+>", "", text)).casefold()


@settings(seeded, max_examples=120)
@given(texts)
def test_no_format_adds_drops_or_moves_a_word(text):
    prompted = said(text)
    canonical = prompted.texts(4)[0]
    for number, variant in zip(WIDE_FORMATS, written(prompted), strict=True):
        assert words(variant) == words(canonical)
        assert not prompted.returnable(number) or variant.strip() == canonical.strip()


@settings(seeded, max_examples=80)
@given(texts)
def test_a_completion_keeps_its_last_line(text):
    prompted = Prompted(COMPLETIONS, {"prompt": text}, WIDE)
    canonical = prompted.texts(4)[0]
    cue = canonical[canonical.rstrip().rfind("\n") + 1 :]
    assert all(variant.endswith(cue) for variant in written(prompted))


def test_a_very_long_message_changes_only_at_its_edges():
    text = "It is so.\n" * 10_001
    assert {variant.strip() for variant in written(said(text))} == {text.strip()}


@needs_shared_data
def test_nearly_every_real_prompt_has_three_variants_and_no_document_changes():
    varied = []
    for row in rows("prompts.jsonl"):
        prompted = Prompted(CHAT, {"messages": row["messages"]}, WIDE)
        varied.append(len(prompted.variants()) >= 3)
        if row["id"].startswith("composed"):
            document = row["messages"][-1]["content"].strip("\n")
            assert {variant.strip("\n") for variant in written(prompted)} == {document}
    assert sum(varied) >= 0.95 * len(varied)
