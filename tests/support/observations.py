"""Made-up observations, to fill a store with."""

import os
import time

from samesay.formats import Skeleton
from samesay_monitor.observations import Observation
from samesay_monitor.templates import Template


def observation(at=None, template="quiz", status="suspect", **fields):
    verdict = {
        "id": "chk_" + os.urandom(12).hex(),
        "status": status,
        "reason": None,
        "answer": "B",
        "confidence": 0.6,
        "agreement": None,
        "calls": 1,
        "formats": [{"format": 4, "answer": "B"}],
        "controls": [],
        "usage": {"prompt_tokens": 20, "completion_tokens": 1},
    }
    defaults = {
        "time": at or time.time(),
        "model": "m",
        "template": Template(template, Skeleton(("question", "answer"), "")),
        "format": "4",
        "format_set": "study",
        "mode": "watch",
        "verdict": verdict,
        "confidence": 0.6,
        "extra_calls": 0,
        "extra_tokens": 0,
        "checked": False,
        "audit": None,
        "transcript": None,
        "fixed": None,
        "captured_bytes": 0,
    }
    return Observation(**defaults | fields)
