import pytest
import torch

from samesay.errors import SamesayError
from samesay_server.model import weights
from tests.support.tiny import byte_tokenizer, tiny_model


@pytest.mark.parametrize("config", [None, "{", '{"model_type": "llama"}', '{"model_type": "new"}'])
def test_a_folder_without_a_model_gives_one_line(tmp_path, config):
    if config:
        (tmp_path / "config.json").write_text(config)
    with pytest.raises(SamesayError, match=r"\ACannot load the model [^\n]+\Z"):
        weights.load(str(tmp_path))


def test_a_missing_folder_says_what_to_check(tmp_path):
    with pytest.raises(SamesayError, match=r"not a folder.*Check the name"):
        weights.load(str(tmp_path / "absent"))


def test_an_accelerator_runs_a_small_model_in_float32(tmp_path, monkeypatch):
    tiny_model().bfloat16().save_pretrained(tmp_path)
    byte_tokenizer().save_pretrained(tmp_path)
    monkeypatch.setattr(weights, "best_device", lambda: torch.device("meta"))
    assert weights.load(str(tmp_path))[0].dtype == torch.float32
