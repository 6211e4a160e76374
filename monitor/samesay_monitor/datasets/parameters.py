"""Tells a request's parameters from what a log says about the request.

Upstreams keep adding parameters, so a name that we do not know is judged by its looks. A parameter
is a switch, a number or a short word. A log adds who asked, when, and what came back.
"""

import re

from samesay.wire.codec import Json, as_object, as_objects


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# OpenAI's, then those of vLLM, SGLang, llama.cpp and hosted upstreams.
_KNOWN = _names("""
    model messages prompt input instructions suffix echo best_of n stop seed temperature top_p
    max_tokens max_completion_tokens max_output_tokens frequency_penalty presence_penalty
    logit_bias logprobs top_logprobs response_format tools tool_choice parallel_tool_calls
    max_tool_calls functions function_call stream stream_options store service_tier modalities
    audio prediction reasoning_effort verbosity web_search_options include truncation background
    conversation previous_response_id context_management prompt_cache_options
    prompt_cache_retention top_k min_p top_a typical_p min_tokens repetition_penalty
    repeat_penalty length_penalty use_beam_search ignore_eos stop_token_ids stop_regex bad_words
    allowed_token_ids logprob_token_ids prompt_logprobs logits_processors truncate_prompt_tokens
    cache_salt priority chat_template chat_template_kwargs documents add_generation_prompt
    continue_final_message add_special_tokens skip_special_tokens include_reasoning
    thinking_token_budget structured_outputs structural_tag guided_json guided_regex
    guided_choice guided_grammar guided_whitespace_pattern guided_decoding_backend
    mm_processor_kwargs vllm_xargs prompt_embeds regex ebnf json_schema lora_path custom_params
    grammar samplers dry_sequence_breakers models route transforms preset plugins safety_model
    safety_settings search_settings search_parameters reasoning_format random_seed data_sources
    compound_custom nvext
""")
MESSAGE_KEYS = _names("""
    role content name tool_calls tool_call_id function_call refusal audio reasoning
    reasoning_content reasoning_details thinking_blocks prefix
""")
# Logs use these names too, for a text.
_KNOWN_OBJECTS = frozenset({"text", "reasoning", "thinking", "provider"})
# Real parameters, which say whose request it was and change no answer.
_IDENTIFIERS = frozenset(
    {"user", "user_id", "safety_identifier", "prompt_cache_key", "metadata", "litellm_metadata"}
    | {"session_id", "request_id", "rid", "trace"}
)

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_WHO = _names("""
    user username email mail phone ip addr address customer client caller requester author owner
    account tenant team org organization session device headers cookie authorization auth apikey
    password secret
""")
_LAST_WORD_OF_A_RECORD = _names("""
    id uuid key hash time timestamp ts at date created latency duration elapsed cost spend usage
    status error response output outputs completion choices reply result tags
""")
_FIRST_WORD_OF_A_SETTING = frozenset({"max", "min", "return", "include", "stop", "eos", "bos"})
_SHORT_WORD = re.compile(r"[\w./+-]{0,40}", re.ASCII)
_ADDRESS_DATE_OR_HASH = re.compile(r"\d+(?:\.\d+){3}|\d{4}-\d\d-\d\d|[0-9a-f-]{16}|^sk-", re.I)
_DEEPEST = 8


def without_identifiers(body: Json) -> Json:
    return {name: value for name, value in body.items() if name not in _IDENTIFIERS}


def known_parameters(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if _is_known(name, value)}


def foreign_names(body: Json) -> list[str]:
    """The keys of `body` and of its messages that do not look like parameters."""
    unknown = [(name, value) for name, value in body.items() if not _is_known(name, value)]
    for message in as_objects(body.get("messages")):
        unknown += [pair for pair in message.items() if pair[0] not in MESSAGE_KEYS]
    foreign = (name for name, value in unknown if not _looks_like_a_setting(name, value, 0))
    return list(dict.fromkeys(foreign))


def _is_known(name: str, value: object) -> bool:
    if name == "usage":  # OpenRouter's switch, and not the counts of a reply
        return as_object(value).keys() == {"include"}
    return name in _KNOWN or (name in _KNOWN_OBJECTS and isinstance(value, dict))


def _looks_like_a_setting(name: str, value: object, depth: int) -> bool:
    if value is None or isinstance(value, bool):
        return True
    if depth > _DEEPEST or not _is_short_word(name) or _names_a_record(name):
        return False
    if isinstance(value, dict):
        return all(_looks_like_a_setting(key, one, depth + 1) for key, one in value.items())
    if isinstance(value, list):
        return all(_looks_like_a_setting(name, one, depth + 1) for one in value)
    return not isinstance(value, str) or _is_short_word(value)


def _is_short_word(text: str) -> bool:
    return bool(_SHORT_WORD.fullmatch(text)) and not _ADDRESS_DATE_OR_HASH.search(text)


def _names_a_record(name: str) -> bool:
    words = [word.lower() for word in _WORDS.findall(name)] or [""]
    recorded = words[-1] in _LAST_WORD_OF_A_RECORD and words[0] not in _FIRST_WORD_OF_A_SETTING
    return recorded or not _WHO.isdisjoint(words)
