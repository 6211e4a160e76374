import errno
import os
import stat
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from samesay_monitor.files import replacing, write_text


@pytest.fixture(autouse=True)
def usual_umask() -> Iterator[None]:
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path: Path) -> int:
    return stat.S_IMODE(path.stat().st_mode)


def test_a_private_file_is_never_readable_by_others_even_over_a_public_one(tmp_path: Path) -> None:
    (out := tmp_path / "out").write_text("old")
    with replacing(out) as file:
        file.write(b"new")
        assert [mode(path) for path in tmp_path.iterdir() if path != out] == [0o600]
        assert out.read_text() == "old"
    assert (out.read_text(), mode(out), list(tmp_path.iterdir())) == ("new", 0o600, [out])


def test_a_public_file_gets_the_usual_mode_or_keeps_its_own(tmp_path: Path) -> None:
    write_text(out := tmp_path / "out", "old", private=False)
    assert mode(out) == 0o644
    out.chmod(0o640)
    write_text(out, "new", private=False)
    assert (out.read_text(), mode(out)) == ("new", 0o640)


def test_a_full_disk_leaves_the_old_file_and_is_blamed_on_it(tmp_path: Path) -> None:
    (out := tmp_path / "out").write_text("old")
    with pytest.raises(OSError, match="No space") as raised, replacing(out):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert raised.value.filename == str(out)
    assert (out.read_text(), list(tmp_path.iterdir())) == ("old", [out])


def test_a_missing_folder_is_blamed_on_the_file_that_was_asked_for(tmp_path: Path) -> None:
    with pytest.raises(FileNotFoundError) as raised:
        write_text(out := tmp_path / "absent" / "out", "new")
    assert raised.value.filename == str(out)


def test_a_link_stays_a_link(tmp_path: Path) -> None:
    (link := tmp_path / "link").symlink_to(real := tmp_path / "real")
    for text in ("first", "second"):
        write_text(link, text)
        assert (link.is_symlink(), real.read_text()) == (True, text)


def test_a_pipe_stays_a_pipe(tmp_path: Path) -> None:
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        read = pool.submit(pipe.read_text)
        write_text(pipe, "through")
    assert (read.result(), pipe.is_fifo()) == ("through", True)


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_standard_output_is_added_to_where_the_shell_sent_it(name: str, tmp_path: Path) -> None:
    (log := tmp_path / "log").write_text("before ")
    program = f"from samesay_monitor.files import *; write_text(Path({name!r}), 'during ')"
    with log.open("a") as out:
        subprocess.run([sys.executable, "-c", program], stdout=out, check=True)
        out.write("after")
    assert log.read_text() == "before during after"
