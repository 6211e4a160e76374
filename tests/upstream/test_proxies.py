import os

import pytest
from yarl import URL

from samesay.errors import SamesayError
from samesay.upstream.proxies import proxy_for
from tests.support.model import chat

FAR = "http://models.example:8000/v1"


@pytest.fixture
def environment(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return lambda **values: [monkeypatch.setenv(name, value) for name, value in values.items()]


@pytest.mark.parametrize(
    ("values", "url", "proxy"),
    [
        ({"HTTP_PROXY": "gate:3128"}, FAR, "http://gate:3128"),
        ({"ALL_PROXY": "http://gate"}, FAR, "http://gate"),
        ({"ALL_PROXY": "http://gate", "HTTP_PROXY": "http://own"}, FAR, "http://own"),
        ({"HTTPS_PROXY": "http://gate"}, FAR, None),
        ({"ALL_PROXY": "gate", "NO_PROXY": "other, example"}, FAR, None),
        ({"ALL_PROXY": "gate", "NO_PROXY": "*"}, FAR, None),
        ({"ALL_PROXY": "gate", "NO_PROXY": "models.example:9"}, FAR, "http://gate"),
        ({"ALL_PROXY": "gate", "NO_PROXY": "ls.example"}, FAR, "http://gate"),
        ({"ALL_PROXY": "gate", "NO_PROXY": "10.0.0.0/8"}, "http://10.1.2.3/v1", None),
        ({"ALL_PROXY": "gate"}, "http://127.0.0.1:8000/v1", None),
    ],
)
def test_the_environment_chooses_the_proxy(environment, values, url, proxy):
    environment(**values)
    assert proxy_for(URL(url)) == proxy


def test_a_proxy_of_another_kind_is_named_without_its_password(environment):
    environment(ALL_PROXY="socks5://me:hunter2@gate")
    with pytest.raises(SamesayError, match="ALL_PROXY is not") as raised:
        proxy_for(URL(FAR))
    assert "hunter2" not in str(raised.value)


def test_a_call_goes_through_a_proxy_given_without_a_scheme(environment, start_proxy, upstream):
    environment(HTTP_PROXY=URL(upstream.url).raw_authority)
    assert start_proxy(upstream=FAR).verdict(chat())["answer"] == "B"
    assert upstream.seen[0].headers["host"] == "models.example:8000"
