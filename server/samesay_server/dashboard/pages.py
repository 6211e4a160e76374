"""Renders a page that needs nothing else, under a policy that lets it load and run nothing."""

import asyncio
import re
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

import jinja2
from fastapi.responses import HTMLResponse

from samesay.formats import formats_of, set_name
from samesay_monitor import rates
from samesay_server.dashboard import charts, wording

# HTML drops or garbles these, and UTF-8 has no bytes for a lone surrogate.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")


class Pages:
    def __init__(self) -> None:
        style = (files(__package__) / "templates" / "style.css").read_text(encoding="utf-8")
        digest = b64encode(sha256(style.encode()).digest()).decode()
        self._headers = {
            "content-security-policy": f"default-src 'none'; style-src 'sha256-{digest}'; "
            "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
            "x-content-type-options": "nosniff",
            # Under no-referrer, a form's Origin would be null, and look like another site's.
            "referrer-policy": "same-origin",
            "cache-control": "no-store",
        }
        self._environment = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._environment.globals.update(
            style=style,
            formats_of=formats_of,
            set_name=set_name,
            rates=rates,
            charts=charts,
            say=wording,
        )

    async def render(self, name: str, status: int = 200, **values: object) -> HTMLResponse:
        """In a thread, since a template is compiled when it is first used."""
        return HTMLResponse(
            await asyncio.to_thread(self._text, name, values), status, self._headers
        )

    def _text(self, name: str, values: dict[str, object]) -> str:
        page = self._environment.get_template(f"{name}.html").render(values)
        return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], page)
