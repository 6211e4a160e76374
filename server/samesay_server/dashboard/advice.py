"""What the pages need to know of the settings, to say what to do next."""

import json
import shlex
from dataclasses import dataclass

from samesay.formats import FormatSet
from samesay.policy.budget import audit_calls, audited_share
from samesay_server.dashboard.playground import EXAMPLE
from samesay_server.settings import Settings


@dataclass(frozen=True, slots=True)
class Setup:
    """Of the default profile."""

    mode: str
    model: str | None
    audited_share: float
    needs_client_key: bool
    formats: FormatSet = "study"

    @classmethod
    def of(cls, settings: Settings) -> "Setup":
        share = audited_share(settings.profile(), settings.mode, settings.formats)
        return cls(
            settings.mode, settings.model, share, bool(settings.client_keys), settings.formats
        )

    @property
    def audit_calls(self) -> int:
        return audit_calls(self.formats)

    def first_request(self, base_url: str) -> str:
        """A command to paste into a shell."""
        body = {"model": self.model or "MODEL", "messages": [{"role": "user", "content": EXAMPLE}]}
        url = shlex.quote(f"{base_url}v1/chat/completions")
        key = ' -H "Authorization: Bearer $KEY"' * (self.needs_client_key or not self.model)
        return f"curl {url}{key} -d {shlex.quote(json.dumps(body))}"
