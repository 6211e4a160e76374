"""Writes files so that a failure destroys nothing, and only their owner can read prompts."""

import codecs
import os
import secrets
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TextIO, cast

_OWNER_FILE, _OWNER_FOLDER, _USUAL_FILE = 0o600, 0o700, 0o666
_DESCRIPTORS = Path("/dev/fd")
_STREAMS = {Path("/dev/stdout"): 1, Path("/dev/stderr"): 2}


@contextmanager
def replacing(path: Path, *, private: bool = True) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` when the block ends well. Until then the old one stays.

    A file that is not `private` keeps the old one's mode, owner and group, so that whoever could
    read it still can. A symbolic link is written through. A pipe or a device has nothing to lose,
    and is written directly. An `OSError` names `path`.
    """
    try:
        if (descriptor := _descriptor(path)) is not None:
            sys.stdout.flush()  # what was printed before comes first
            # Not opened again: that would truncate the file behind `>> log`.
            opened = open(descriptor, "wb", closefd=False)  # noqa: SIM115
        elif path.exists() and not path.is_file():
            opened = path.open("wb")
        else:
            with _draft_of(Path(os.path.realpath(path)), private) as draft:
                yield draft
            return
        with opened as file:
            yield file
    except OSError as error:
        if error.filename is None or is_draft(Path(error.filename)):
            error.filename = str(path)
        raise


@contextmanager
def replacing_text(path: Path, *, private: bool = True) -> Iterator[TextIO]:
    """As `replacing`, in UTF-8. A lone surrogate, which JSON can hold, is written as its escape."""
    with replacing(path, private=private) as file:
        yield cast(TextIO, codecs.getwriter("utf-8")(file, "backslashreplace"))


def write_text(path: Path, text: str, *, private: bool = True) -> None:
    with replacing_text(path, private=private) as file:
        file.write(text)


def append_privately(path: Path) -> BinaryIO:
    return open(path, "ab", opener=lambda name, flags: os.open(name, flags, _OWNER_FILE))


def make_private_folder(path: Path) -> None:
    """Its parents get the usual mode. A folder that exists is left as it is: see `tighten`."""
    path.mkdir(_OWNER_FOLDER, parents=True, exist_ok=True)


def tighten(path: Path) -> None:
    """Takes all rights to a file or a folder from the group and from others."""
    mode = stat.S_IMODE(path.stat().st_mode)
    if mode & 0o077:
        path.chmod(mode & ~0o077)


def is_draft(path: Path) -> bool:
    """Whether `replacing` made it. Only a kill leaves one behind."""
    return path.name.startswith(".samesay-") and path.suffix == ".draft"


def _descriptor(path: Path) -> int | None:
    numbered = path.parent == _DESCRIPTORS and path.name.isdecimal()
    return int(path.name) if numbered else _STREAMS.get(path)


@contextmanager
def _draft_of(target: Path, private: bool) -> Iterator[BinaryIO]:
    draft = target.with_name(f".samesay-{secrets.token_hex(6)}.draft")
    mode = _OWNER_FILE if private else _USUAL_FILE
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if not private and target.exists():
                _inherit(draft, target.stat())
            yield file
            file.flush()
            os.fsync(file.fileno())  # some file systems tell of a full disk only now
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _inherit(draft: Path, old: os.stat_result) -> None:
    if hasattr(os, "chown"):
        # Anyone may pass a file to a group of theirs. Only root may give it away.
        with suppress(PermissionError):
            os.chown(draft, -1, old.st_gid)
            os.chown(draft, old.st_uid, -1)
    draft.chmod(stat.S_IMODE(old.st_mode))
