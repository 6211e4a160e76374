"""Tiny random models, against plain forward passes with no cache or padding."""

import json

import numpy as np
import pytest
import torch
from peft import LoraConfig, get_peft_model
from typer.testing import CliRunner

from samesay.errors import SamesayError
from samesay_server.cli import app
from samesay_server.model.decoding import calls_of, reader_of
from samesay_server.model.engine.vocabulary import Vocabulary
from samesay_server.model.probe.asking import observe
from samesay_server.model.probe.passes import Passes
from samesay_server.model.prompts import Prompts
from tests.support.tiny import byte_tokenizer, tiny_model

WORDS = ["good", "bad", "It is ", " or "]


def write(folder, rows):
    path = folder / "items.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def reviews(*texts):
    return [{"task": "label", "question": text, "choices": WORDS[:2]} for text in texts]


def answering_model():
    """It says good or bad, then ends, by its random layers."""
    model = tiny_model(vocab_size=261)
    good, bad = 257, 258
    head = torch.nn.Linear(32, 261)
    with torch.no_grad():
        head.bias.fill_(-50)
        head.bias[[0, good, bad]] = 0.0
    model.lm_head = head
    return model


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("llama", {}),
        ("gpt2", {}),
        ("mistral", {"sliding_window": 3}),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}),
    ],
)
@torch.inference_mode()
def test_states_and_logits_are_those_of_each_prompt_alone(family, settings):
    model = tiny_model(family, **settings)
    passes = Passes(model)
    for prompts in (
        [(1, 2, 3, 4, 5, 6), (1, 2, 3, 4, 9, 9, 9)],
        [(1, 2, 7, 7), (1, 2, 8)],  # a part of the opening that was read before
        [(5, 5, 5), (6,)],
    ):
        batch, states = passes.start(prompts)
        for prompt, state in zip(prompts, states, strict=True):
            alone = model(torch.tensor([prompt]), output_hidden_states=True).hidden_states
            assert torch.allclose(state[0], alone[1][0, -1], atol=1e-4)
            # transformers gives the last layer's output only after the final norm.
            assert not torch.allclose(state[1], alone[2][0, -1], atol=1e-2)
        batch.keep([1])
        batch.extend([[3]])
        following = model(torch.tensor([[*prompts[1], 3]])).logits[:, -1]
        assert torch.allclose(batch.logits, following, atol=1e-4)


@pytest.mark.parametrize(
    ("script", "answer", "steps"),
    [
        (["It is ", "good", ".", "bad"], "good", 3),
        (["good", " or ", "bad", "<end>"], None, 4),
        (["bad", "<end>"], "bad", 2),
        (["x"] * 30, None, 24),
    ],
)
def test_a_reply_is_decoded_until_its_answer_is_settled(tmp_path, script, answer, steps):
    tokenizer = byte_tokenizer(words=WORDS)
    (item,) = Prompts(write(tmp_path, reviews("fine")), Vocabulary(tiny_model(), tokenizer))
    calls, taken = calls_of(item, [], item.cap, 5), 0
    for id in tokenizer.convert_tokens_to_ids(script):
        taken += 1
        if not calls[4].add([id], [0.0]):
            break
    reading = reader_of(item, calls).read(calls[4].reply)
    assert (reading.answer, taken) == (answer, steps)
    assert reading.confidence == (answer and pytest.approx(1, abs=1e-4))


@pytest.mark.parametrize(
    "text",
    [
        '{\n  "type": "review",\n  "sentiment": "good"\n}',
        '{"sentiment": "good", "why": "It is fun. It is short :}", "stars": 4}',
    ],
)
def test_json_is_decoded_until_it_closes(tmp_path, text):
    tokenizer = byte_tokenizer()
    path = write(tmp_path, [{"model": "m", "prompt": "Review: fine\nAnswer:"}])
    (item,) = Prompts(path, Vocabulary(tiny_model(), tokenizer))
    call = calls_of(item, [], 128, 0)[4]
    for id in tokenizer.encode(text + " That is all.", add_special_tokens=False):
        if not call.add([id], [0.0]):
            break
    assert call.reply.text.startswith(text)


def test_batching_items_changes_no_observation(tmp_path):
    model = answering_model()
    path = write(tmp_path, reviews("fine", "a long and dull film", "so so"))
    items = list(Prompts(path, Vocabulary(model, byte_tokenizer(words=WORDS))))
    alone, together = (list(observe(model, items, tokens)) for tokens in (0, 2500))
    assert any(answer for one in alone for answer in one.answers)
    for one, other in zip(alone, together, strict=True):
        assert one.answers == other.answers
        assert np.allclose(one.states, other.states, atol=1e-3)


def test_the_command_probes_a_base_model_in_a_folder(tmp_path):
    tiny_model().save_pretrained(tmp_path / "model")
    byte_tokenizer(chat=False).save_pretrained(tmp_path / "model")
    texts = ["Review: fine\nAnswer:", "Review: dull\nAnswer:", "REVIEW:dull\nANSWER:", "Hi", "A: b"]
    path = write(tmp_path, [{"model": "m", "prompt": text, "max_tokens": 2} for text in texts])
    command = ["probe", str(path), "--model", str(tmp_path / "model"), "--limit", "4"]

    findings = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    assert [(one["layer"], one["distance"] > 0) for one in findings["layers"]] == [
        (1, True),
        (2, True),
    ]
    assert findings["items"] == 2
    assert findings["left_out"] == {
        "that repeat an earlier prompt": 1,
        "with no `Label: text` field to vary": 1,
    }

    lora = LoraConfig(target_modules=["v_proj"], layers_to_transform=[1], init_lora_weights=False)
    get_peft_model(tiny_model(), lora).save_pretrained(tmp_path / "adapter")
    flags = ["--json", "--adapter", str(tmp_path / "adapter")]
    adapted = json.loads(CliRunner().invoke(app, [*command, *flags]).stdout)
    moved = zip(adapted["layers"], findings["layers"], strict=True)
    assert [a["distance"] != pytest.approx(b["distance"]) for a, b in moved] == [False, True]

    shown = CliRunner().invoke(app, [*command, "--html", str(tmp_path / "probe.html")]).stdout
    assert "To say which layers lead takes 10 items that flip." in shown
    assert "Projection of the formats" in (tmp_path / "probe.html").read_text()
    with pytest.raises(SamesayError, match="would overwrite the input"):
        CliRunner().invoke(app, [*command, "--html", str(path)], catch_exceptions=False)


@pytest.mark.parametrize(("page", "cause"), [("", "it is a folder"), ("a/b.html", "no folder")])
def test_a_page_with_no_place_is_refused_before_the_model_loads(tmp_path, page, cause):
    path = write(tmp_path, reviews("fine"))
    flags = ["--model", str(tmp_path), "--html", str(tmp_path / page)]
    assert cause in str(CliRunner().invoke(app, ["probe", str(path), *flags]).exception)
