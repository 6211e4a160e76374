import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from urllib.request import urlopen

import psutil
import pytest

from samesay.errors import SamesayError
from samesay_server.model.adapters import Adapter
from samesay_server.model.launcher import local_model

FAKE_VLLM = """
import http.server, json, os, subprocess, sys, time

if sys.argv[2] == "broken":
    sys.exit(3)
worker = subprocess.Popen(["sleep", "300"])
facts = json.dumps({"arguments": sys.argv[1:], "pids": [os.getpid(), worker.pid]})
print(facts, flush=True)
if sys.argv[2] == "slow":
    time.sleep(300)

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(facts.encode())

    def log_message(self, *_):
        pass

http.server.HTTPServer(("127.0.0.1", int(sys.argv[-1])), Handler).serve_forever()
"""

PARENT = """
import signal, sys, urllib.request
from samesay_server.model.launcher import local_model

sys.executable = sys.argv[2]
with local_model(sys.argv[1], "vllm") as url:
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    print("ready", flush=True)
    signal.sigwait([signal.SIGINT])
    print(urllib.request.urlopen(url).status)
"""


@pytest.fixture
def fake_vllm(tmp_path, monkeypatch):
    """Puts it beside the interpreter, where it wins over any real one."""
    (tmp_path / "python").symlink_to(sys.executable)
    (tmp_path / "vllm").write_text(f"#!{sys.executable}\n{FAKE_VLLM}")
    (tmp_path / "vllm").chmod(0o755)
    real = sys.executable
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    return real


@contextmanager
def parent_of(model, python):
    with subprocess.Popen(
        [python, "-c", PARENT, model, sys.executable],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as parent:
        try:
            yield parent
        finally:
            parent.kill()


def test_vllm_gets_its_arguments_and_is_stopped_on_exit(fake_vllm):
    with local_model("smol", "vllm", ["--dtype", "float32"]) as url, urlopen(url) as reply:
        facts = json.load(reply)
    port = url.removeprefix("http://127.0.0.1:").removesuffix("/v1")
    address = ["--host", "127.0.0.1", "--port", port]
    assert facts["arguments"] == ["serve", "smol", "--dtype", "float32", *address]
    assert not psutil.pid_exists(facts["pids"][0])


def test_on_vllm_an_adapter_takes_the_name_of_its_base(fake_vllm, tmp_path):
    adapter = Adapter(tmp_path, "smol", 12)
    with local_model("smol", "vllm", adapter=adapter) as url, urlopen(url) as reply:
        assert json.load(reply)["arguments"][2:-4] == [
            *("--enable-lora", "--max-lora-rank", "16"),
            *("--lora-modules", json.dumps({"name": "smol", "path": str(tmp_path)})),
            *("--served-model-name", "smol-without-adapter"),
        ]
    renamed = local_model("smol", "vllm", ["--served_model_name=smol"], adapter)
    with pytest.raises(SamesayError, match="would miss the adapter"), renamed:
        pass


def test_an_engine_that_dies_at_start_gives_one_line(fake_vllm):
    line = r"\A.*status 3 before broken was ready.*\Z"
    with pytest.raises(SamesayError, match=line), local_model("broken", "vllm"):
        pass


@pytest.mark.parametrize("model", ["slow", "smol"])
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_neither_the_engine_nor_its_workers_outlive_the_parent(fake_vllm, model, ending):
    with parent_of(model, fake_vllm) as parent:
        engine, _ = json.loads(parent.stderr.readline())["pids"]
        if model == "smol":
            assert parent.stdout.readline() == "ready\n"
        parent.send_signal(ending)
        # Every descendant holds this pipe, so it ends only when all of them have.
        assert parent.stderr.read() == ""
    assert not psutil.pid_exists(engine)


def test_ctrl_c_leaves_the_engine_up_while_the_parent_drains(fake_vllm):
    with parent_of("smol", fake_vllm) as parent:
        assert parent.stdout.readline() == "ready\n"
        os.killpg(parent.pid, signal.SIGINT)
        assert parent.stdout.read() == "200\n"
        assert "Traceback" not in parent.stderr.read()
        assert parent.wait() == 0


@pytest.mark.parametrize(("engine", "extra"), [("transformers", "local"), ("vllm", "vllm")])
def test_a_missing_extra_says_how_to_install_it(tmp_path, monkeypatch, engine, extra):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SamesayError, match=f"pip install.*{extra}"), local_model("smol", engine):
        pass


def test_the_command_and_the_launcher_do_not_import_torch():
    code = "import sys, samesay_server.cli.engine; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
