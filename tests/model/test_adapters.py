import json

import pytest
from typer.testing import CliRunner

from samesay.errors import SamesayError
from samesay_server.cli import app
from samesay_server.model.adapters import CONFIG, WEIGHTS, Adapter, find_adapter


def write(folder, **keys):
    config = {"peft_type": "LORA", "r": 8, "base_model_name_or_path": "org/Smol"} | keys
    (folder / CONFIG).write_text(json.dumps(config))
    (folder / WEIGHTS).touch()
    return folder


@pytest.mark.parametrize(
    "model", [None, "org/Smol", "/models/smol/", "/cache/models--org--Smol/snapshots/12ab"]
)
def test_the_base_is_the_adapter_s_own_or_a_copy(tmp_path, model):
    write(tmp_path, rank_pattern={"q_proj": 12})
    assert find_adapter(tmp_path, model) == Adapter(tmp_path, model or "org/Smol", 12)


@pytest.mark.parametrize(
    ("keys", "model", "message"),
    [
        ({}, "org/Large", "trained on org/Smol, not on org/Large"),
        ({"base_model_name_or_path": None}, None, "names no base model"),
        ({"peft_type": "IA3"}, None, "not a LoRA adapter's: peft_type"),
        ({"r": "high"}, None, "not a LoRA adapter's: r"),
    ],
)
def test_another_model_or_kind_is_refused(tmp_path, keys, model, message):
    with pytest.raises(SamesayError, match=message):
        find_adapter(write(tmp_path, **keys), model)


@pytest.mark.parametrize("command", ["serve", "engine"])
def test_a_wrong_folder_is_refused_before_a_model_starts(tmp_path, command):
    def error(folder):
        return str(CliRunner().invoke(app, [command, "--adapter", str(folder)]).exception)

    assert "is not a folder" in error(tmp_path / "absent")
    assert f"{CONFIG} is missing" in error(tmp_path)
    (write(tmp_path) / CONFIG).write_bytes(b"\xff{")
    assert "not a LoRA adapter's" in error(tmp_path)


def test_an_upstream_takes_no_adapter(tmp_path, upstream):
    flags = ["--adapter", str(write(tmp_path)), "--upstream", upstream.url]
    assert "is for a local model" in str(CliRunner().invoke(app, ["serve", *flags]).exception)
