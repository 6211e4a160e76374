"""Runs the application under uvicorn, in this process or in several."""

import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
from functools import partial
from tempfile import TemporaryDirectory

import uvicorn
from prometheus_client import multiprocess
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from samesay_server.garbage import collect_seldom
from samesay_server.gateway.app import METRICS_FOLDER, create_app
from samesay_server.listen import BACKLOG
from samesay_server.logs import log_config, trim_records
from samesay_server.settings import Settings

log = logging.getLogger("samesay")


def run_gateway(settings: Settings, listener: socket.socket) -> None:
    _allow_open_files(2 * settings.limits.in_flight + settings.limits.busy_calls + 100)
    config = uvicorn.Config(
        partial(_app if settings.workers == 1 else _worker_app, settings),
        factory=True,
        workers=settings.workers,
        backlog=BACKLOG,
        log_config=log_config(settings.log_level),
        access_log=False,
        proxy_headers=False,
        ws="none",
        # The upstream's own are relayed.
        server_header=False,
        date_header=False,
        # Longer than a load balancer's usual minute, so that it is never we who close first.
        timeout_keep_alive=75,
        # A busy process has requests waiting unread, and closing at once would reset them.
        timeout_lame_duck=min(settings.limits.drain_seconds, 1),
        timeout_graceful_shutdown=settings.limits.drain_seconds,
        # Its imports count too: at uvicorn's five seconds, a throttled worker never gets to start.
        timeout_worker_healthcheck=20,
    )
    if settings.workers == 1:
        uvicorn.Server(config).run([listener])
        return
    with TemporaryDirectory(prefix="samesay-metrics-") as folder:
        os.environ[METRICS_FOLDER] = folder
        _Workers(config, sockets=[listener]).run()


def _app(settings: Settings) -> ASGIApp:
    trim_records()
    app = create_app(settings)
    collect_seldom()  # a worker never passes through the command's own call
    return app


def _worker_app(settings: Settings) -> ASGIApp:
    """A worker that outlived a killed supervisor would hold the port against a restart."""

    def stop_with_supervisor() -> None:
        if supervisor := multiprocessing.parent_process():
            supervisor.join()
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=stop_with_supervisor, daemon=True).start()
    return _app(settings)


def _allow_open_files(wanted: int) -> None:
    """Each request holds two sockets, and the usual soft limit is 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < wanted:
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (min(wanted, hard) if hard > 0 else wanted, hard)
            )


class _Workers(Multiprocess):
    def terminate_all(self) -> None:
        """Our copy of the socket would go on queueing connections that no worker will take."""
        super().terminate_all()
        for listener in self.sockets:
            listener.close()

    def keep_subprocess_alive(self) -> None:
        """A worker that dies would otherwise leave its requests in the gauge for good."""
        before = {process.pid for process in self.processes}
        super().keep_subprocess_alive()
        for pid in before - {process.pid for process in self.processes}:
            log.error("A worker died, and another takes its place.", extra={"fields": {"pid": pid}})
            multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]
