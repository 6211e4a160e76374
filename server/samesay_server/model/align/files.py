"""Files that appear whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """Yields the place to write to, which then takes the place of `path`."""
    draft = path.with_suffix(".draft")
    yield draft
    draft.replace(path)
