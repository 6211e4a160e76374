"""Who may see the dashboard and the stored checks, which can hold prompts and replies."""

import hmac
from base64 import b64decode

from fastapi import Request
from yarl import URL

from samesay.errors import RequestError
from samesay_server.listen import is_loopback
from samesay_server.settings import Settings

# A browser answers this with its own dialog, and sends the token as the password from then on.
CHALLENGE = {"www-authenticate": 'Basic realm="samesay: the admin token is the password"'}

_ADDED_BY_PROXIES = ("forwarded", "x-forwarded-", "x-real-ip", "via")


class Admin:
    """A FastAPI dependency."""

    def __init__(self, settings: Settings) -> None:
        self._token = settings.admin_token and settings.admin_token.get_secret_value().encode()
        self._on_loopback = is_loopback(settings.host)

    async def __call__(self, request: Request) -> None:
        if self._token:
            if not hmac.compare_digest(
                offered_token(request.headers.get("authorization", "")), self._token
            ):
                message = "Give the admin token, as a bearer token or as the password."
                raise RequestError(message, "invalid_admin_token", status=401)
        elif not (self._on_loopback and _is_local(request)):
            message = "Only this machine may see this, by the name localhost, on a proxy that "
            message += "listens on loopback. Set SAMESAY_ADMIN_TOKEN to admit others."
            raise RequestError(message, "admin_token_required", status=403)
        if request.method != "GET" and _from_another_site(request):
            raise RequestError("Another site may not post here.", "forbidden_origin", status=403)


def offered_token(authorization: str) -> bytes:
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() != "basic":
        return value.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
    try:
        return b64decode(value).partition(b":")[2]
    except ValueError:
        return b""


def _is_local(request: Request) -> bool:
    """A page that rebinds its name to 127.0.0.1 shows in Host. Most reverse proxies show too."""
    relayed = any(name.startswith(_ADDED_BY_PROXIES) for name in request.headers)
    relayed |= request.scope["http_version"] == "1.0"  # a bare proxy_pass of nginx adds no header
    try:
        return not relayed and is_loopback(URL(f"//{request.headers.get('host', '')}").host or "")
    except ValueError:
        return False


def _from_another_site(request: Request) -> bool:
    """Browsers send Sec-Fetch-Site only to HTTPS and localhost, and Origin to all."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")
