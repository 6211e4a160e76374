import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from samesay.formats import FORMATS, LabelRestorer
from tests.formats.texts import parse

SPELLINGS = {"ANSWER": "Answer", "ANSWER KEY": "Answer key", "STEP 1": "Step 1"}


def restore(*pieces, spellings=SPELLINGS):
    restorer = LabelRestorer(spellings)
    return "".join(map(restorer.feed, pieces)) + restorer.flush()


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("ANSWER: B", "Answer: B"),
        ("So.\r\n ANSWER:B\nANSWER KEY: 1", "So.\r\n Answer:B\nAnswer key: 1"),
        ("STEP 12: go", "Step 12: go"),
        ("ANSWER (final): B", "Answer (final): B"),
        ("ANSWER：B", "Answer：B"),
        ("The ANSWER: B\nANSWERS: 2\nANSWER\n: ANS", "The ANSWER: B\nANSWERS: 2\nANSWER\n: ANS"),
        ("ANSW", "ANSW"),
        ("**ANSWER:** B\n__ANSWER__: B", "**Answer:** B\n__Answer__: B"),
        ("### ANSWER: B\n- ANSWER: B", "### Answer: B\n- Answer: B"),
        ("> 12. **STEP 2** (a): go\n* *ANSWER:*", "> 12. **Step 2** (a): go\n* *Answer:*"),
        ("-ANSWER: B\n    ANSWER: B\n**", "-ANSWER: B\n    ANSWER: B\n**"),
    ],
)
def test_a_label_that_opens_a_line_gets_the_callers_spelling(reply, expected):
    assert restore(reply) == restore(*reply) == expected


def test_only_a_possible_label_is_held_back():
    restorer = LabelRestorer(SPELLINGS)
    fed = [restorer.feed(piece) for piece in ("Hm", " ANS\nANS", "WER", ":", "\nAN", "T")]
    assert fed == ["Hm", " ANS\n", "", "Answer:", "\n", "ANT"]


def test_nothing_is_held_back_without_spellings():
    assert LabelRestorer({}).feed(" ") == " "


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (" ANSWER:C", "Answer: C"),
        ("So.\n Answer:C\nANSWER: D", "So.\nAnswer: C\nAnswer: D"),
        (" ANSWER:\r\nC\n ANSWER:", "Answer:\r\nC\nAnswer:"),
        (" **ANSWER:**C\n**ANSWER:** C", "**Answer:** C\n**Answer:** C"),
        ("**ANSWER**:**C**\n**ANSWER:C**", "**Answer**: **C**\n**Answer: C**"),
        (" - ANSWER:/usr\n  ANSWER：C", " - Answer: /usr\n  Answer：C"),
        ("Answer::new\nAnswer://a\n Other:C", "Answer::new\nAnswer://a\n Other:C"),
    ],
)
def test_a_reply_that_mirrors_a_variant_gets_the_callers_spaces(reply, expected):
    spellings = parse("Question: Why?\nAnswer:").spellings(3)
    assert restore(reply, spellings=spellings) == restore(*reply, spellings=spellings) == expected


def test_spaces_that_the_caller_wrote_itself_stay():
    assert parse(" Question:Why?\n Answer:").spellings(1) == {}


def test_the_canonical_format_restores_only_case():
    spellings = parse(" QUESTION:Why?\n ANSWER:").spellings(4)
    assert restore(" Answer:C", spellings=spellings) == " ANSWER:C"
    assert parse(" Question:Why?").spellings(4) == {}


@pytest.mark.parametrize("format", FORMATS)
def test_labels_that_do_not_vary_keep_the_models_spaces(format):
    spellings = parse("Role: judge", "Topic: x\nVerdict:", contract=["verdict"]).spellings(format)
    assert restore(" Role:a\n Verdict:b", spellings=spellings) == " Role:a\n Verdict:b"


parts = ["ANSWER", "ANSWER:", "ANS", " KEY", "STEP", "**", "- ", *" 1.:\n()x*_#/"]


@settings(derandomize=True, deadline=None, database=None, max_examples=400)
@given(
    st.lists(st.sampled_from(parts)).map("".join),
    st.sampled_from([SPELLINGS, parse("Step 1: a\nAnswer key: b\nAnswer:").spellings(3)]),
)
def test_any_split_gives_the_same_reply(reply, spellings):
    cuts = range(len(reply) + 1)
    splits = {restore(reply[:cut], reply[cut:], spellings=spellings) for cut in cuts}
    assert splits == {restore(*reply, spellings=spellings)}


def test_a_label_that_a_pasted_text_spells_our_way_is_not_restored():
    line = "Answer: see above"
    prompt = parse(f"DOCUMENT:\nOwner: Ann\n{line}\n\nQUESTION:What does it say?\nANSWER:")
    assert prompt.render(4)[0].endswith("Question: What does it say?\nAnswer:")
    reply = f"{line}\nQuestion: What does it say?"
    assert restore(reply, spellings=prompt.spellings(4)) == reply.replace("Question", "QUESTION")


def test_a_variant_leaves_a_pasted_label_in_a_reply_as_it_is():
    prompt = parse("Document:\nOwner: Ann\n ANSWER:no\n\nQuestion: Why?\nAnswer:")
    assert restore(" ANSWER:no", spellings=prompt.spellings(3)) == " ANSWER:no"
