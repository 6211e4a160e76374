"""The real command: its signals, its workers and its log."""

import json
import os
import signal
import socket
import subprocess
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.support.model import PROMPT, FakeModel, chat
from tests.support.proxy import COMMAND, H2C, eventually, open_request, run_command, serving
from tests.support.routes import STREAMED, Route
from tests.support.upstream import Held, always, by_format, hang

CHAT = Route("chat")


def environment(**keys):
    return os.environ | {f"SAMESAY_{key.upper()}": value for key, value in keys.items()}


def refuses_connections(proxy):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(proxy.url.rpartition(":")[2]))) != 0


def assert_drains(proxy, upstream):
    upstream.script = held = Held()
    upstream.seen.clear()
    with ExitStack() as stack:
        connections = [
            stack.enter_context(open_request(proxy, r.path, r.request(samesay={"mode": "flag"})))
            for r in (CHAT, *STREAMED)
        ]
        assert eventually(lambda: len(upstream.seen) == 4)
        proxy.process.terminate()
        assert eventually(lambda: refuses_connections(proxy))
        held.released.set()
        assert all(b'"consistent"' in one.getresponse().read() for one in connections)
    assert proxy.process.wait() == 0


def test_a_held_key_off_loopback_is_refused_at_start(upstream):
    arguments = ["serve", "--upstream", upstream.url, "--host", "0.0.0.0", "--port", "0"]
    result = run_command(*arguments, env=environment(api_key="sk-secret"), timeout=300)
    assert result.returncode != 0
    assert "SAMESAY_CLIENT_KEYS" in result.stderr
    assert "sk-secret" not in result.stderr


def test_the_log_is_json_with_ids_and_no_secret_and_sigterm_drains(upstream, tmp_path):
    log = tmp_path / "log"
    keys = environment(api_key="secret-held", log_level="debug")
    with serving(log, "--upstream", upstream.url, env=keys) as proxy:
        headers = {"authorization": "Bearer secret-own", "x-request-id": "r1"}
        request = chat(f"Topic: secret \ud83d\n{PROMPT}")
        check_id = proxy.verdict(request, headers=headers, mode="flag")["id"]
        proxy.post(b'{"secret', headers=headers)
        upstream.script = always({"error": {"message": "secret-held"}}, 401)
        proxy.post(request, "/v1/secret?key=secret")
        assert_drains(proxy, upstream)
    lines = log.read_text().partition("samesay is ready")[2].splitlines()[1:]
    checked, malformed, *_ = entries = list(map(json.loads, lines))
    assert "secret" not in log.read_text()
    assert [entry["code"] for entry in entries] == [200, 400, 401, 200, 200, 200, 200]
    assert (checked["request_id"], checked["caller_request_id"]) == (check_id, "r1")
    assert (checked["status"], checked["calls"]) == ("consistent", ["ok"] * 8)
    assert malformed["error"] == "invalid_json"


def test_a_request_that_outlasts_the_drain_is_told_to_retry(upstream, tmp_path):
    upstream.script = hang
    keys = environment(limits__drain_seconds="0")
    with (
        serving(tmp_path / "log", "--upstream", upstream.url, env=keys) as proxy,
        open_request(proxy, CHAT.path, CHAT.request()) as connection,
    ):
        assert eventually(lambda: upstream.seen)
        proxy.process.terminate()
        response = connection.getresponse()
        assert (response.status, json.load(response)["error"]["code"]) == (503, "shutting_down")
        assert proxy.process.wait() == 0


def test_requests_that_wait_unread_at_sigterm_are_answered(upstream, tmp_path):
    with serving(tmp_path / "log", "--upstream", upstream.url) as proxy, ExitStack() as stack:
        proxy.post(CHAT.request())
        proxy.process.send_signal(signal.SIGSTOP)
        waiting = [
            stack.enter_context(open_request(proxy, CHAT.path, CHAT.request())) for _ in range(20)
        ]
        proxy.process.terminate()
        proxy.process.send_signal(signal.SIGCONT)
        assert [one.getresponse().status for one in waiting] == [200] * 20


def workers_of(process):
    table = subprocess.check_output(["ps", "-A", "-ww", "-o", "pid=,ppid=,args="], text=True)
    rows = [row.split() for row in table.splitlines() if "spawn_main" in row]
    return [int(pid) for pid, parent, *_ in rows if int(parent) == process.pid]


def test_two_workers_share_their_metrics_and_drain(upstream, tmp_path):
    def metric(name):
        with open_request(proxy, "/metrics") as connection:  # a new one, for whoever is awake
            lines = connection.getresponse().read().decode().splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name))

    upstream.script = by_format(FakeModel(), {None: hang})
    arguments = ["--upstream", upstream.url, "--workers", 2]
    with serving(tmp_path / "log", *arguments) as proxy, ExitStack() as stack:
        assert eventually(lambda: len(workers_of(proxy.process)) == 2)
        first, second = workers_of(proxy.process)
        # A worker that is stopped takes no connection, so each gets exactly one of each request.
        for count, stopped in enumerate((first, second), 1):
            os.kill(stopped, signal.SIGSTOP)
            try:
                with open_request(proxy, CHAT.path, chat()) as connection:
                    assert connection.getresponse().status == 200
                stack.enter_context(open_request(proxy, CHAT.path, chat("Wait.")))
                assert eventually(lambda count=count: len(upstream.seen) == 2 * count)
                assert metric("samesay_in_flight_requests") == count
                assert metric("samesay_requests_total") == count
            finally:
                os.kill(stopped, signal.SIGCONT)
        os.kill(first, signal.SIGKILL)
        assert eventually(lambda: metric("samesay_in_flight_requests") == 1)
        assert metric("samesay_requests_total") == 2
        assert "A worker died" in (tmp_path / "log").read_text()
        stack.close()
        assert_drains(proxy, upstream)


def test_workers_end_with_a_killed_supervisor(upstream, tmp_path):
    with serving(tmp_path / "log", "--upstream", upstream.url, "--workers", 2) as proxy:
        assert proxy.post(chat()).status_code == 200
        proxy.process.kill()
        assert eventually(lambda: refuses_connections(proxy))


@pytest.mark.parametrize("workers", [1, 2])
def test_the_command_serves_a_request_that_offers_http2(upstream, tmp_path, workers):
    with (
        serving(tmp_path / "log", "--upstream", upstream.url, "--workers", workers) as proxy,
        open_request(proxy, CHAT.path, chat(), H2C) as connection,
    ):
        assert json.load(connection.getresponse())["choices"]


def test_the_local_engine_does_too(engine_url):
    engine = SimpleNamespace(url=engine_url.removesuffix("/v1"))
    headers = {"content-type": "application/json", **H2C}
    with open_request(engine, CHAT.path, chat() | {"max_tokens": 1}, headers) as connection:
        assert json.load(connection.getresponse())["choices"]


def with_workers_that_first(statement, tmp_path):
    """An environment in which each worker runs `statement` as its interpreter starts."""
    program = f"import os, sys, time\nif '--multiprocessing-fork' in sys.argv:\n    {statement}\n"
    (tmp_path / "sitecustomize.py").write_text(program)
    paths = filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")])
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}


def test_slow_workers_are_waited_for_and_only_then_called_ready(upstream, tmp_path):
    log, go = tmp_path / "log", tmp_path / "go"
    keys = with_workers_that_first(
        f"while not os.path.exists({str(go)!r}): time.sleep(0.1)", tmp_path
    )
    command = [*COMMAND, "serve", "--port", "0", "--upstream", upstream.url, "--workers", "2"]
    with log.open("w") as output, subprocess.Popen(command, stderr=output, env=keys) as process:
        try:
            assert eventually(lambda: len(workers_of(process)) == 2)
            first = workers_of(process)
            time.sleep(22)  # longer than a worker that has started may stay silent
            assert log.read_text() == ""
            go.touch()
            assert eventually(lambda: "samesay is ready" in log.read_text())
            assert workers_of(process) == first
        finally:
            process.terminate()


def test_a_worker_that_cannot_start_ends_the_command(upstream, tmp_path):
    arguments = ["serve", "--port", 0, "--upstream", upstream.url, "--workers", 2]
    result = run_command(*arguments, env=with_workers_that_first("os._exit(7)", tmp_path))
    assert (result.returncode, "is ready" in result.stderr) == (1, False)
    assert "A worker stopped while it was starting" in result.stderr
