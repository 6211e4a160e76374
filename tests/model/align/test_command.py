"""The command from end to end, on a tiny model."""

import json
import os
import shutil
from contextlib import nullcontext
from pathlib import Path
from statistics import fmean

import pytest
import torch
from safetensors.torch import load_file
from typer.testing import CliRunner

from samesay.errors import SamesayError
from samesay.profile import Profile
from samesay_server.cli import app
from samesay_server.model import weights
from samesay_server.model.adapters import CONFIG, WEIGHTS, find_adapter
from samesay_server.model.align import job, run
from samesay_server.model.align.asking import Asker
from samesay_server.model.align.settings import Settings
from samesay_server.model.engine import lora
from samesay_server.model.engine.app import Engine
from samesay_server.model.engine.generation import Generation
from samesay_server.model.engine.requests import Body
from samesay_server.model.engine.vocabulary import Vocabulary
from samesay_server.model.prompts import Prompts
from tests.support.tiny import tiny_model


def align(file, base, out, *flags):
    return CliRunner().invoke(app, ["align", str(file), "--model", base, "--out", str(out), *flags])


# Large batches and small steps, so that the outcome does not turn on a CPU's rounding.
FLAGS = ("--steps", "50", "--learning-rate", "0.007", "--batch-items", "12")


@pytest.fixture(scope="module")
def trained(questions, base, tmp_path_factory):
    out = tmp_path_factory.mktemp("adapter")
    result = align(questions, base, out, *FLAGS, "--json")
    assert result.exit_code == 0, result.exception
    return out, json.loads(result.stdout)


def test_the_loss_falls_and_the_results_are_stored(trained):
    out, record = trained
    assert record == json.loads((out / "align.json").read_text())
    assert (record["format_version"], record["settings"]["method"]) == (1, "aligned")
    assert fmean(record["losses"][-5:]) < fmean(record["losses"][:5]) / 2
    assert [(cell["items"], cell["formats"], cell["count"]) for cell in record["table"]] == [
        ("seen", "seen", 15),
        ("seen", "unseen", 15),
        ("unseen", "seen", 5),
        ("unseen", "unseen", 5),
    ]
    assert {path.name for path in out.glob("[!.]*")} == {CONFIG, WEIGHTS, "align.json"}
    assert (out / WEIGHTS).stat().st_mode == (out / CONFIG).stat().st_mode


def test_all_that_can_quote_a_prompt_is_the_owners_alone(questions, base, tmp_path):
    modes = {}

    def progress(stage, done, total):
        modes.update({path.name: path.stat().st_mode & 0o077 for path in tmp_path.rglob("*")})
        return nullcontext(lambda: None)

    umask = os.umask(0o022)
    try:
        settings = Settings(steps=2, eval_items=2, seen_items=2)
        job.align(questions, tmp_path, base, settings, Profile(), progress, print)
    finally:
        os.umask(umask)
    progress("Ended", 0, 0)
    assert {"checkpoint", "recipe.json", "state.pt", "align.json"} < modes.keys()
    shared = {name for name, mode in modes.items() if mode and not name.endswith(".lock")}
    assert shared == {CONFIG, WEIGHTS}


def stored(name, base, tmp_path):
    """A folder that version 0.1.0 wrote from `requests` with --steps=4, on the model `base`."""
    folder = shutil.copytree(Path(__file__).parent / "format-1" / name, tmp_path / name)
    for path in folder.rglob("*.json"):
        path.write_text(path.read_text().replace('"BASE"', json.dumps(base)))
    return folder


def test_a_stored_run_is_shown_whole_and_its_adapter_loads(requests, base, tmp_path):
    folder = stored("finished", base, tmp_path)
    record = json.loads((folder / "align.json").read_text())
    assert json.loads(align(requests, base, folder, "--steps=4", "--json").stdout) == record
    assert not (folder / "align.json").stat().st_mode & 0o077
    item = next(iter(Prompts(requests, Vocabulary(*weights.load(base)))))
    assert reply(Engine(base, find_adapter(folder, None)), item.tokens(4)) == "It is good."


def test_a_stored_checkpoint_resumes_with_its_steps_and_replies(requests, base, tmp_path):
    folder = stored("stopped", base, tmp_path)
    losses = torch.load(folder / "checkpoint/state.pt")["losses"]
    result = align(requests, base, folder, "--steps=4", "--json")
    assert not {"Labelling", "Before,"} & set(result.stderr.split())
    assert "resumed after 2 of 4" in result.stderr
    assert json.loads(result.stdout)["losses"][:2] == losses


def test_a_finished_run_is_shown_again_and_a_changed_one_refused(trained, questions, base):
    again = align(questions, base, trained[0], *FLAGS)
    assert "5 unseen items" in again.stdout
    assert "Training" not in again.stderr
    assert "With 5 unseen items, the intervals are rough." in again.stderr
    assert "differs in: seed" in str(
        align(questions, base, trained[0], *FLAGS, "--seed=1").exception
    )


def reply(engine, prompt):
    generation = Generation(0, prompt, Body(temperature=0), 8, 0)
    runner, text = engine._scheduler._runner, ""
    while not generation.done:
        (token,) = runner.step([generation])
        generation.add(token)
        text += "" if token.ends_reply else token.text
    return text


def test_the_engine_loads_the_adapter_and_replies_as_it_was_taught(trained, questions, base):
    adapter = find_adapter(trained[0], None)
    item = next(iter(Prompts(questions, Vocabulary(*weights.load(base)))))
    assert reply(Engine(base), item.tokens(4)) == "It is good."
    assert reply(Engine(adapter.model, adapter), item.tokens(4)) == "good"


@pytest.mark.parametrize(
    ("sizes", "reason"),
    [
        ({"hidden_size": 16, "num_hidden_layers": 3}, "other sizes"),
        ({"num_hidden_layers": 2}, "other layers"),
        ({"num_hidden_layers": 4}, "other layers"),
    ],
)
def test_an_adapter_that_does_not_fit_is_refused(trained, sizes, reason):
    with pytest.raises(SamesayError, match=reason):
        lora.apply(tiny_model(**sizes), find_adapter(trained[0], None))


def test_damaged_weights_give_one_line(trained, tmp_path):
    shutil.copy(trained[0] / CONFIG, tmp_path)
    (tmp_path / WEIGHTS).write_bytes(b"half")
    with pytest.raises(SamesayError, match=r"\ACannot load the adapter [^\n]+\Z"):
        lora.apply(tiny_model(), find_adapter(tmp_path, None))


def test_logged_requests_need_no_gold_and_keep_their_replies_shape(requests, base, tmp_path):
    record = json.loads(align(requests, base, tmp_path, "--steps=4", "--json").stdout)
    assert record["settings"]["method"] == "unlabelled"
    assert record["taught"] == {"bad": 5, "good": 3}  # the surer half of 15 different requests
    assert record["table"][0]["after"]["scores"]["accuracy"] is None
    item = next(iter(Prompts(requests, Vocabulary(*weights.load(base)))))
    assert reply(Engine(base, find_adapter(tmp_path, base)), item.tokens(4)) == "It is good."


def test_a_resumed_run_equals_an_unbroken_one(questions, base, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "CHECKPOINT_SECONDS", 0)
    settings = Settings(steps=6, eval_items=2, seen_items=2)
    stages = []

    def interrupt():
        raise KeyboardInterrupt

    def train(name, stop_at=None, settings=settings):
        def progress(stage, done, total):
            stages.append((stage, done))
            return nullcontext(interrupt if stage == stop_at else lambda: None)

        return job.align(questions, tmp_path / name, base, settings, Profile(), progress, print)[1]

    whole = train("whole")
    with pytest.raises(KeyboardInterrupt):
        train("broken", stop_at="Before, on unseen items", settings=Settings(steps=7))
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            train("broken", stop_at="Training")
    with pytest.raises(SamesayError, match="holds no adapter"):
        find_adapter(tmp_path / "broken", None)
    with pytest.raises(SamesayError, match=r"differs in: .*steps"):
        train("broken", settings=Settings(steps=7))
    stages.clear()
    assert train("broken") == whole
    assert stages[0] == ("Training", 2)
    first, second = (load_file(tmp_path / name / WEIGHTS) for name in ("whole", "broken"))
    assert all(first[key].equal(second[key]) for key in first)


def test_a_format_that_writes_a_training_prompt_is_not_unseen(questions, base):
    model, tokenizer = weights.load(base)
    item = next(iter(Prompts(questions, Vocabulary(model, tokenizer))))
    item._tokens[8] = item.tokens(0)
    asker = Asker(model, 4, lambda *_: nullcontext(lambda: None))
    assert list(asker.ask("", [item], [3, 8, 9])[0].formats) == [3, 4, 9]


def test_collapse_fails_and_leaves_no_adapter(base, tmp_path):
    """Nothing in these texts tells their labels apart, so the likelier one is the best guess."""
    rows = [
        {"task": "label", "question": f"fine {n}", "choices": ["bad", "good"], "answer": label}
        for n, label in enumerate(["good", "good", "bad"] * 30)
    ]
    file = tmp_path / "noise.jsonl"
    file.write_text("\n".join(map(json.dumps, rows)))
    for _ in range(2):
        result = align(file, base, tmp_path / "out", "--steps=4", "--method=supervised", "--json")
        assert result.exit_code != 0
        assert "has collapsed: 100.0% of its answers are 'good'" in str(result.exception)
        assert json.loads(result.stdout)["collapse"]
    assert [path.name for path in (tmp_path / "out").glob("[!.]*")] == ["align.json"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--method=aligned"], "needs gold answers"),
        (["--limit=5"], "8 different items or more, and 5 were read"),
        (["--max-tokens=1"], "raise --max-tokens"),
        (["--learning-rate=nan"], "Bad flag: --learning-rate"),
        (["--steps=0"], "Bad flag: --steps"),
    ],
)
def test_bad_input_is_named(requests, base, tmp_path, flags, message):
    error = align(requests, base, tmp_path, *flags).exception
    assert isinstance(error, SamesayError)
    assert message in str(error)


def test_a_missing_file_and_a_folder_in_use_are_refused(requests, base, tmp_path):
    assert "does not exist" in str(align(tmp_path / "absent", base, tmp_path / "out").exception)
    (tmp_path / CONFIG).write_text("someone's")
    assert "holds other files" in str(align(requests, base, tmp_path).exception)
