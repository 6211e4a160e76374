"""Which answers may be kept without `capture`: those from a closed set that the template offers.

Where an offer stands proves nothing: a question, a system prompt and an enum can each list one
user's names. Nor does its return, since requests are retried and a chat resends its history. So a
label is the template's once many different conversations in a row have offered it.
"""

from collections.abc import Callable

from cachetools import LRUCache

from samesay.answers.differences import keys_of
from samesay.relay.record import Offered
from samesay_monitor.common_words import is_common

CONVERSATIONS = 20
# A release may rename labels. A template whose offer changes more often makes it from content.
_MAX_CHANGES = 3
_MAX_TEMPLATES = 1000


class _History:
    """What one template has offered. It holds hashes, which mean nothing to another process."""

    def __init__(self) -> None:
        self._streaks: dict[int, int] = {}  # by label, the conversations in a row that offered it
        self._conversations: LRUCache[int, None] = LRUCache(10 * CONVERSATIONS)
        self._changes = 0

    def note(self, offered: Offered) -> None:
        labels = set(map(hash, offered.labels))
        if not labels:
            # An offer shows only in a reply that takes it up, so one request without proves
            # little. But what just a few requests offer is their users' own.
            self._streaks = {label: max(count - 2, 0) for label, count in self._streaks.items()}
            return
        is_new = not any(mark in self._conversations for mark in offered.conversation)
        self._conversations.update(dict.fromkeys(offered.conversation))
        self._changes += not labels >= self._streaks.keys()
        gain = is_new and self._changes <= _MAX_CHANGES
        self._streaks = {
            label: min(self._streaks.get(label, 0) + gain, 2 * CONVERSATIONS) for label in labels
        }

    def owns(self, label: str) -> bool:
        return self._streaks.get(hash(label), 0) >= CONVERSATIONS


class Disclosure:
    def __init__(self) -> None:
        self._histories: LRUCache[str, _History] = LRUCache(_MAX_TEMPLATES)

    def weigh(self, template: str, offered: Offered) -> tuple[set[str], Callable[[str], bool]]:
        """Notes a request's offer. Gives the answers to keep, and a test for a field's name."""
        if (history := self._histories.get(template)) is None:
            history = self._histories[template] = _History()
        history.note(offered)

        def is_shared(word: str) -> bool:
            return is_common(word) or (word in offered.labels and history.owns(word))

        # One character is an option's letter, or a step of a rating scale.
        answers = {one for one in offered.listed if len(one) == 1 and one.isascii()}
        answers.update(filter(is_shared, offered.listed))
        return answers | offered.own, lambda name: all(map(is_shared, keys_of(name)))
