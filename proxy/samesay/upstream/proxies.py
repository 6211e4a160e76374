"""Which forward proxy leads to an upstream, by the rules of the OpenAI SDK's HTTP client."""

import urllib.request
from ipaddress import ip_address, ip_network

from yarl import URL

from samesay.errors import SamesayError

# A proxy would take these for itself, and the local model is at one of them.
_THIS_MACHINE = ("127.0.0.1", "localhost", "::1")


def proxy_for(url: URL) -> str | None:
    settings = urllib.request.getproxies()
    name = url.scheme if settings.get(url.scheme) else "all"
    exempt = (_exempts(entry.strip(), url) for entry in settings.get("no", "").split(","))
    if not (proxy := settings.get(name)) or url.host in _THIS_MACHINE or any(exempt):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    try:
        usable = URL(proxy).scheme in ("http", "https") and URL(proxy).host
    except ValueError:
        usable = False
    if not usable:  # the value is not shown, since it may hold a password
        raise SamesayError(
            f"{name.upper()}_PROXY is not the address of an HTTP proxy. "
            f"Set it to one, or list {url.host} in NO_PROXY."
        )
    return proxy


def _exempts(entry: str, url: URL) -> bool:
    """`entry` is `*`, an address, a network, or a domain with perhaps a scheme and a port."""
    host = url.host or ""
    try:
        return ip_address(host) in ip_network(entry, strict=False)
    except ValueError:
        pass
    try:
        pattern = URL(entry if "://" in entry else f"all://{entry}")
    except ValueError:
        return False
    if pattern.scheme not in ("all", url.scheme) or pattern.explicit_port not in (None, url.port):
        return False
    domain = pattern.host or ""
    if domain.startswith((".", "*.")):
        return host.endswith(domain.lstrip("*"))
    covers_below = bool(domain) and "://" not in entry
    return domain in ("*", host) or (covers_below and host.endswith(f".{domain}"))
