"""A model other than the caller's, which a profile names and a check asks."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from samesay.errors import HttpError
from samesay.relay.caller import Caller, Order, Received, Refusal
from samesay.relay.ledger import Ledger
from samesay.upstream.client import Target, Upstream
from samesay.wire.dialect import Dialect


class Destination(NamedTuple):
    model: str  # as its upstream knows it
    upstream: Upstream
    target: Target
    elsewhere: bool = False  # at another URL or under another key than the request's own calls


# Where the calls of one request go, for a model's name and a route.
Locate = Callable[[str, Dialect], Destination]


class SecondModel:
    """Its calls are extra calls in `ledger`. Whoever makes them has them granted first."""

    def __init__(
        self, destination: Destination, dialect: Dialect, ledger: Ledger, max_calls: int
    ) -> None:
        model, upstream, target, self.elsewhere = destination
        self.name = model
        self._ledger = ledger
        self._caller = Caller(upstream, target, dialect, {"model": model}, ledger)
        self._caller.max_calls = max_calls

    @property
    def spare_calls(self) -> int:
        return self._caller.spare_calls

    async def ask(self, order: Order) -> Received | None:
        """Sends `order` under this model's name. None unless a whole reply comes back."""
        named = replace(order, body={**order.body, "model": self.name}, extra=True, raw=None)
        try:
            received = await self._caller.call(named)
        except HttpError:
            return None
        if isinstance(received, Refusal):
            self._ledger.refusals[self.name] = received.status
            return None
        return received if received.body.complete else None
