"""Python's garbage collector, set for our work."""

import gc


def collect_seldom() -> None:
    """Call it after imports. Requests and replies are many short-lived objects, with few cycles."""
    gc.freeze()
    gc.set_threshold(20_000)
