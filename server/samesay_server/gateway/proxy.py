"""The ASGI application behind every proxied path: admits a request, serves it, accounts for it."""

import asyncio
import logging
import time
from functools import partial

from starlette.types import Receive, Scope, Send

from samesay.checks.policy import gate_confidence
from samesay.errors import HttpError, RequestError
from samesay.formats.names import storable
from samesay.relay.exchange import Exchange
from samesay.relay.follow_up import FollowUp
from samesay.relay.ledger import Ledger
from samesay.relay.scoring import Habits
from samesay.wire.codec import decode_reply
from samesay.wire.dialect import Dialect
from samesay_monitor.metrics import Metrics
from samesay_server.gateway.access import Access
from samesay_server.gateway.asgi import CallerHungUpError, Connection
from samesay_server.gateway.options import Options
from samesay_server.gateway.passthrough import pass_through
from samesay_server.gateway.recorder import Recorder
from samesay_server.gateway.routing import Address, Router
from samesay_server.settings import Settings

log = logging.getLogger("samesay")

HUNG_UP = 499  # nginx's convention


class Proxy:
    def __init__(
        self, settings: Settings, router: Router, metrics: Metrics, recorder: Recorder
    ) -> None:
        self._limits = settings.limits
        self._access = Access(settings)
        self._options = Options(settings)
        self._router = router
        self._metrics = metrics
        self._recorder = recorder
        self._habits = Habits()
        self._in_flight = 0
        self._warned_of_open_gate = False
        self._warned_of_other_model = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        connection, ledger = Connection(scope, receive, send), Ledger()
        follow_up = None
        self._in_flight += 1
        self._metrics.in_flight.inc()
        try:
            with connection:
                follow_up = await self._serve(connection, ledger)
        except CallerHungUpError:
            connection.status = HUNG_UP
        except HttpError as error:
            await connection.refuse(error)
        except asyncio.CancelledError:  # only by the server, once the time to drain is over
            message = "samesay is shutting down."
            await connection.refuse(HttpError(message, "shutting_down", status=503))
        except Exception:
            ledger.fault()
            message = f"samesay failed on this request. Its log has the details under {ledger.id}."
            await connection.refuse(HttpError(message, "internal_error"))
        finally:
            self._in_flight -= 1
            self._metrics.in_flight.dec()
            self._account(connection, ledger, time.perf_counter() - started)
            self._recorder.record(ledger, follow_up)

    async def _serve(self, connection: Connection, ledger: Ledger) -> FollowUp | None:
        self._access.admit(connection)
        if self._in_flight > self._limits.in_flight:
            message = f"samesay is at its limit of {self._limits.in_flight} requests in flight."
            raise HttpError(message, "overloaded", status=503)
        address = Address.of(connection.path)
        if connection.method == "POST" and (dialect := address.dialect):
            return await self._analyse(connection, address, dialect, ledger)
        await self._relay(connection, address, ledger)
        return None

    async def _analyse(
        self, connection: Connection, address: Address, dialect: Dialect, ledger: Ledger
    ) -> FollowUp | None:
        ledger.route = dialect.route
        if connection.header(b"content-encoding") not in ("", "identity"):
            message = "samesay has to read this request, so send its body uncompressed."
            raise RequestError(message, "unsupported_encoding", status=415)
        raw = await connection.body(self._limits.request_bytes)
        ledger.request_bytes = len(raw)
        with ledger.working:
            inbound = self._options.inbound(dialect, connection, raw, address.deployment)
            ledger.mode = inbound.profile.mode
            upstream = self._router.upstream(address.deployment or inbound.body.get("model"))
            ledger.upstream = upstream.url
            target = self._router.target(upstream, address, connection).for_json()
        locate = partial(self._router.destination, upstream, address, target)
        exchange = Exchange(inbound, upstream, target, locate, ledger, connection, self._habits)
        await exchange.run()
        if inbound.allowance.checks is None:
            self._warn_of_open_gate(ledger)
        if inbound.profile.tuned and not inbound.profile.policy(inbound.model):
            self._warn_of_other_model(ledger, inbound.model)
        return exchange.follow_up

    async def _relay(self, connection: Connection, address: Address, ledger: Ledger) -> None:
        """JSON is read, for the model that it names. An upload flows through at any size."""
        has_body = connection.header(b"content-length") or connection.header(b"transfer-encoding")
        upload = has_body and "json" not in connection.header(b"content-type")
        raw = b"" if upload else await connection.body(self._limits.request_bytes)
        model = address.deployment
        if model is None and self._router.chooses:
            model = (decode_reply(raw) or {}).get("model")
        upstream = self._router.upstream(model)
        ledger.upstream = upstream.url
        target = self._router.target(upstream, address, connection)
        body = connection.body_parts() if upload else raw
        await pass_through(connection, upstream, target, body, ledger)

    def _warn_of_open_gate(self, ledger: Ledger) -> None:
        evidence = ledger.conclusion.evidence if ledger.conclusion else None
        if self._warned_of_open_gate or not evidence or evidence.gate or not evidence.outcomes:
            return
        if gate_confidence(evidence.primary.reading) is None:
            self._warned_of_open_gate = True
            log.warning(
                "A reply had no logprobs, or reasoned before its answer. The gate clears no such "
                "request, so each costs extra calls. Set `budget` to limit them.",
                extra={"fields": {"request_id": ledger.id}},
            )

    def _warn_of_other_model(self, ledger: Ledger, model: str) -> None:
        if not self._warned_of_other_model:
            self._warned_of_other_model = True
            log.warning(
                "No tuned policy lists this request's model and set of formats, so it met the "
                "plain gate. If the model has another name here, add it to the policy's `models`.",
                extra={"fields": {"request_id": ledger.id, "model": storable(model)}},
            )

    def _account(self, connection: Connection, ledger: Ledger, seconds: float) -> None:
        code = connection.status or HUNG_UP
        self._metrics.record_request(ledger, code, seconds)
        if log.isEnabledFor(logging.INFO):
            fields = {
                "request_id": ledger.id,
                "caller_request_id": connection.header(b"x-request-id")[:128] or None,
                "route": ledger.route,
                "mode": ledger.mode,
                "upstream": ledger.upstream,
                "code": code,
                "error": connection.error,
                **ledger.summary(),
                "seconds": round(seconds, 4),
            }
            log.info("request", extra={"fields": fields})
