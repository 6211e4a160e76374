"""Private: the shapes of each analysed route, and server-sent events. Nothing here does I/O."""

from samesay.wire.chat import CHAT
from samesay.wire.completions import COMPLETIONS
from samesay.wire.dialect import Dialect
from samesay.wire.responses import RESPONSES

DIALECTS: dict[str, Dialect] = {
    dialect.route: dialect for dialect in (CHAT, COMPLETIONS, RESPONSES)
}
