"""Tiny random models of several families, against a plain forward pass with no cache or padding."""

import copy
import random

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from samesay.errors import SamesayError
from samesay_server.model.engine import onednn
from samesay_server.model.engine.generation import Generation, Token
from samesay_server.model.engine.requests import Body
from samesay_server.model.engine.runner import Runner


class Vocabulary:
    def token(self, id, logprob, alternatives=()):
        return Token(id, b"x", logprob, alternatives)


def tiny(family, **settings):
    torch.manual_seed(0)
    sizes = {"vocab_size": 50, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    ids = {"bos_token_id": 1, "eos_token_id": 2}
    config = AutoConfig.for_model(
        family, initializer_range=0.3, **sizes, **heads, **ids, **settings
    )
    return AutoModelForCausalLM.from_config(config).eval()


def traffic():
    chance = random.Random(0)
    opening = chance.choices(range(50), k=12)
    prompts = [
        (*opening[: chance.randrange(13)], *chance.choices(range(50), k=chance.choice([1, 3, 40])))
        for _ in range(14)
    ]
    prompts += [prompts[-1], prompts[0], (7,)]
    return [Generation(0, each, Body(temperature=0), chance.randint(1, 8), 0) for each in prompts]


@pytest.mark.parametrize(
    ("family", "settings"),
    [("llama", {}), ("gpt2", {}), ("qwen2", {}), ("mistral", {"sliding_window": 5})],
)
def test_batching_and_shared_openings_change_no_result(family, settings):
    model = tiny(family, **settings)
    packed = copy.deepcopy(model)
    onednn.pack(packed)
    runner, waiting, running = Runner(packed, Vocabulary()), traffic(), []
    while running := [each for each in running if not each.done] + waiting[:3]:
        del waiting[:3]
        for each, token in zip(running, runner.step(running), strict=True):
            alone = model(torch.tensor([[*each.prompt, *each.output]])).logits[0, -1].detach()
            assert token.id == alone.argmax()
            assert token.logprob == pytest.approx(float(alone.log_softmax(-1).max()), abs=1e-4)
            each.add(token)


def test_a_model_that_borrowed_the_fast_product_gives_the_same_and_can_still_be_trained():
    model, ids = tiny("qwen2"), torch.tensor([[3, 4, 5]])
    with torch.no_grad(), onednn.borrowed(model):
        fast = model(ids).logits
    plain = model(ids).logits
    torch.testing.assert_close(fast, plain, atol=1e-4, rtol=0)
    plain.sum().backward()
    assert all(weight.grad is not None for weight in model.parameters())


def test_a_prompt_seen_before_is_not_read_again():
    model, read = tiny("llama"), []
    model.get_input_embeddings().register_forward_pre_hook(
        lambda _, ids: read.append(ids[0].numel())
    )
    runner = Runner(model, Vocabulary())
    for prompt in [(1, 2, 3, 4, 5), (1, 2, 3, 9, 9), (1, 2, 3, 4, 5)]:
        runner.step([Generation(0, prompt, Body(), 1, 0)])
    assert read == [5, 2, 1]


def test_a_model_with_recurrent_layers_is_refused():
    with pytest.raises(SamesayError, match="vLLM"):
        Runner(tiny("lfm2", layer_types=["conv", "full_attention"]), Vocabulary())
