import re

from hypothesis import given, settings
from hypothesis import strategies as st

from samesay.formats import FORMATS, LabelRestorer
from tests.formats.texts import DOCUMENTS, PROMPTS, canonical, parse, write

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)

formats = st.sampled_from(FORMATS)
labels = st.sampled_from(["Question", "Claim", "Student Answer", "Step 2", "Réponse", "Вопрос"])
values = st.from_regex(r"[a-z][a-z0-9 ,.?$%é]{0,20}[a-z.?]", fullmatch=True)
fields = st.lists(st.tuples(labels, values), min_size=1, max_size=5, unique_by=lambda one: one[0])
filled = fields.map(lambda some: "\n".join(f"§{label}: {value}" for label, value in some))
marked_prompts = filled.map("{}\n§Output:".format)

# Fuzz: every mark that some rule reads, and whole lines of prompts and documents, in any order.
marks = [
    *("\n", "\n", "\n\n", "\r\n", " ", "  ", "\t", ":", ": ", "：", "1", "x", "\ud800", "ß", "İ"),
    *("\nQuestion:", "\nTopic: ", "\n ANSWER:", "\nNote", "\nname: ", "\nFrom:", "\nTo:", "\nA:"),
    *("```", '"""', '"', "'", "“", "”", "<a>", "</a>", "---", "@@ -1 +1 @@", "+", "-", "(a)", ";"),
    *("//", "\\", "|", "[a b]", "Use this format:", "\nBegin:", "\nEnd:", "VCARD", "\nWarning:"),
]
samples = [*DOCUMENTS.values(), *(write(marked, 4) for marked in PROMPTS.values())]
lines = [f"\n{line}" for text in samples for line in text.split("\n")]
pieces = st.one_of(st.sampled_from(marks), st.sampled_from(lines), st.text(max_size=2))
noise = st.lists(pieces, max_size=16).map("".join)


@seeded
@given(marked_prompts, formats)
def test_all_formats_canonicalize_to_the_same_text(marked, format):
    assert canonical(write(marked, format)) == write(marked, 4)


@seeded
@given(noise, formats)
def test_only_a_label_and_its_spaces_change(text, format):
    rendered = parse(text).render(format)[0]
    for before, after in zip(text.split("\n"), rendered.split("\n"), strict=True):
        assert before == after or essence(before) == essence(after)


def essence(line):
    label, colon, value = re.split("([:：])", line, maxsplit=1)
    return label.removeprefix(" ").replace("İ", "i").casefold(), colon, value.lstrip(" \t")


@seeded
@given(marked_prompts, st.sampled_from(["```\n{}\n```", "<doc>\n{}\n</doc>", '"""\n{}\n"""']))
def test_enclosed_fields_never_change(marked, enclosure):
    document = enclosure.format(write(marked, 3))
    assert parse(f"Topic: x\n{document}").render(2) == [f"TOPIC:x\n{document}"]


@seeded
@given(filled, formats, formats, st.booleans())
def test_a_label_of_the_contract_is_frozen(marked, sent, format, quoted):
    cue = write("§Verdict:", sent)
    instruction, stop = ('End with "Verdict:".', []) if quoted else ("Judge.", ["\nVerdict:"])
    prompt = parse(instruction, f"{write(marked, sent)}\n{cue}", contract=stop)
    assert prompt.render(format) == [instruction, f"{write(marked, format)}\n{cue}"]


@seeded
@given(marked_prompts, formats, formats)
def test_a_reply_that_copies_the_labels_gets_the_callers_spelling(marked, sent, format):
    prompt = parse(write(marked, sent))
    restorer = LabelRestorer(prompt.spellings(format))
    reply = restorer.feed(prompt.render(format)[0]) + restorer.flush()
    indent, capitals, space = format & sent & 1, sent & 2, (format | sent) & 4
    assert reply == write(marked, indent | capitals | space)


@seeded
@given(st.lists(noise, min_size=1, max_size=3), noise)
def test_a_later_message_leaves_the_canonical_prefix_as_it_was(earlier, later):
    assert parse(*earlier, later).render(4)[:-1] == parse(*earlier).render(4)


@seeded
@given(st.lists(noise, max_size=3), formats)
def test_a_variant_changes_one_message_at_most(texts, format):
    prompt = parse(*texts)
    assert sum(a != b for a, b in zip(prompt.render(4), prompt.render(format), strict=True)) <= 1
