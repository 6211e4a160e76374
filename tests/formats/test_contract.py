import pytest

from tests.formats.texts import canonical, parse

FIELDS = "\n\nCLAIM:Ice is cold.\n VERDICT: "
FROZEN = "\n\nClaim: Ice is cold.\n VERDICT: "
FREE = "\n\nClaim: Ice is cold.\nVerdict:"


@pytest.mark.parametrize(
    "instruction",
    [
        'End with "VERDICT:".',
        "End with 'verdict'.",
        "End with `Verdict: yes`.",
        "End with “Verdict”.",
        "End with VERDICT: and a word.",
        "End with **Verdict**: and a word.",
        'Reply as {"verdict": true}.',
        "- Verdict: yes or no",
        "Use the following format:\n\nVERDICT:yes or no",
        "Use the following format.\nVERDICT:yes or no",
        "Reply like this:\n```\nVERDICT:yes\n```",
        "Use this format:\nTool:\n```\na\n\nb\n```\n\nVERDICT:yes",
        "## Output format\nVERDICT:yes or no",
        "VERDICT:<yes or no>",
        "请遵循以下格式：\nVERDICT:是或否",
        "Utilise le format suivant :\nVERDICT:oui ou non",
        "Responde con este formato:\nVERDICT:sí o no",
        "Используй такой формат ответа:\nVERDICT:да или нет",
        "次の形式で答えてください：\nVERDICT:はい",
    ],
)
def test_a_label_that_the_prompt_asks_for_is_frozen(instruction):
    assert canonical(instruction + FIELDS) == instruction + FROZEN


@pytest.mark.parametrize(
    "instruction",
    [
        "Give your verdict.",
        "Verdict first, please.",
        "Now give a verdict:",
        'Say "a fair verdict".',
    ],
)
def test_an_ordinary_word_freezes_nothing(instruction):
    assert canonical(instruction + FIELDS) == instruction + FREE


@pytest.mark.parametrize(
    "string", ["\nVERDICT:", "verdict", "\n\nVerd", "### Verdict", "Writes Verdict: and a word."]
)
def test_a_label_in_a_stop_sequence_or_schema_is_frozen(string):
    assert canonical(FIELDS, contract=iter([string])) == FROZEN


@pytest.mark.parametrize("string", ["Returns the verdict on a claim.", "\n", "", ":", "ver"])
def test_a_description_freezes_nothing(string):
    assert canonical(FIELDS, contract=[string]) == FREE


@pytest.mark.parametrize("string", ["final_answer", "ANSWER:", "\nFINAL ANSWER 3:"])
def test_part_of_a_label_or_another_spelling_freezes_it(string):
    assert not parse("FINAL ANSWER 1:x", contract=[string]).has_fields


def test_an_earlier_message_freezes_a_later_one():
    assert parse('End with "VERDICT:".', FIELDS).render(4)[1] == FROZEN


def test_a_later_message_stops_variants_but_not_canonicalizing():
    prompt = parse(FIELDS, 'End with "VERDICT:".')
    assert prompt.render(4)[0] == FREE
    assert prompt.render(3)[0] == "\n\n CLAIM:Ice is cold.\nVerdict:"
    assert prompt.spellings(3)["Verdict"] == "VERDICT"
