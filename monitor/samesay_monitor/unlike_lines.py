"""Shows where two formats of a prompt differ, when one of them has added lines."""

from collections.abc import Sequence


def unlike_lines(own: Sequence[str], other: Sequence[str]) -> list[bool]:
    """For each line, whether the other prompt lacks it. Blank lines are told only by number."""
    known, more_blank = set(other), own.count("") > other.count("")
    return [line not in known if line else more_blank for line in own]


def spaces_shown(line: str, space: str) -> str:
    """With `space` for each space at its ends, and a mark if that is all it has."""
    text = line.strip(" ")
    before = len(line) - len(line.lstrip(" "))
    return space * before + text + space * (len(line) - before - len(text)) or "↵"
