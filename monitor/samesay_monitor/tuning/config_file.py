"""The file that `samesay tune` writes: a config for `samesay serve`."""

from collections.abc import Sequence
from pathlib import Path

import yaml

from samesay.errors import SamesayError
from samesay.profile import Profile
from samesay.tuned import FORMAT_VERSION, Policy, Tuned

_NO_MODEL = "default"  # as the store names the model of a request that had none
_MARK = "# Written by `samesay tune`."
_HEAD = f"""\
{_MARK} Serve it with `samesay serve --config THIS_FILE`, or give your own
# config the key `tuned: THIS_FILE` and the other keys below.
# To see whether it keeps its promise, add audits. These cost 0.05 more calls a request:
# audit_budget: 0.05
"""


def check_replaceable(path: Path) -> None:
    """A user's own config, named by mistake, must not be lost."""
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(_MARK)) not in (b"", _MARK.encode()):
                raise SamesayError(f"{path} is not a tuned file, so it stays. Name another.")


def config_text(profile: Profile, policies: Sequence[Policy]) -> str:
    keys = {"mode": "flag", **profile.model_dump(mode="json", exclude_defaults=True)}
    # So that a request with no model meets the policy, and the right local model starts.
    first, *others = (name for policy in policies for name in policy.models)
    if not others and first != _NO_MODEL and not set(first) & set("*?["):
        keys["model"] = first
    tuned = Tuned(format_version=FORMAT_VERSION, policies=tuple(policies)).model_dump(
        exclude_none=True
    )
    return _HEAD + yaml.safe_dump(
        keys | {"tuned": tuned},
        sort_keys=False,
        default_flow_style=None,
        allow_unicode=True,
        width=100,
    )
