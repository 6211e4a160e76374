"""Made-up traffic, and the text of the pages that show it."""

import html
import re
from contextlib import closing

from samesay.policy.audit import Audit
from samesay_monitor.store.database import Store
from samesay_monitor.store.writing import write
from tests.support.observations import observation


def audits(count, flips, at=None, template="quiz", answers=("B", "C"), noisy=0, **fields):
    """`count` audits. In the first `flips`, format 3 gives the other answer."""
    made = []
    for number in range(count):
        flipped = number < flips
        one = observation(
            at,
            template,
            "inconsistent" if flipped else "consistent",
            formats=[(n, answers[flipped and n == 3]) for n in (4, 3, 1, 2, 7, 0, 5, 6)],
            checked=True,
            audit=Audit(0.25 * flipped, number < noisy),
            extra_calls=8,
            extra_tokens=7,
            **fields,
        )
        made.append(one)
    return made


def fill(place, observations):
    with closing(Store(place)) as store, store.connection() as connection:
        write(connection, observations)


def text_of(response):
    body = response.text.partition("<main>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", body)).split())
