"""Writing files so that a reader sees the old one or the new one, never a part."""

import os
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bayeslin._core.errors import BayeslinError

type PathLike = str | os.PathLike[str]

# matplotlib has one set of settings and one text parser for all threads.
DRAWING = threading.RLock()
_UNFINISHED: set[Path] = set()


def discard_unfinished() -> None:
    """For a process that is about to exit without unwinding."""
    for scratch in list(_UNFINISHED):
        scratch.unlink(missing_ok=True)


@contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    scratch = path.parent / f".bayeslin-{uuid.uuid4().hex}.part"
    try:
        if path.is_dir():
            raise BayeslinError(f"Cannot write '{path}': it is a folder. Give a file name.")
        if path.exists() and not path.is_file():
            raise BayeslinError(f"Cannot write '{path}': it is not an ordinary file.")
        if not path.parent.is_dir():
            raise BayeslinError(
                f"Cannot write '{path}': there is no folder '{path.parent}'. Create it first."
            )
        _UNFINISHED.add(scratch)
        scratch.touch()
        try:
            yield scratch
        finally:
            scratch.unlink(missing_ok=True)
            _UNFINISHED.discard(scratch)
    except OSError as error:
        raise BayeslinError(
            f"Cannot write '{path}': {error.strerror or error}. Choose another place."
        ) from error


def check_writable(path: PathLike) -> None:
    with _scratch_beside(Path(path)):
        pass


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` when the block finishes."""
    with _scratch_beside(Path(path)) as scratch:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)


def write(path: PathLike, content: str | bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BayeslinError(
            f"Cannot create the folder '{path}': {error.strerror}. Choose another place."
        ) from error


def check_distinct(*paths: PathLike | None) -> None:
    """Refuse to write over an input, or two outputs to one file. Some systems ignore case."""
    given = [Path(path) for path in paths if path]
    for place, path in enumerate(given):
        if str(path.resolve()).casefold() in (
            str(earlier.resolve()).casefold() for earlier in given[:place]
        ):
            raise BayeslinError(
                f"Writing '{path}' would replace a file in use. Choose another name."
            )
