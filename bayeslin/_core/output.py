"""Write files atomically, so that a reader sees the old file or the new one, never a part."""

import os
import shutil
import threading
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from bayeslin._core.errors import BayeslinError

type PathLike = str | os.PathLike[str]
type Content = str | bytes | memoryview

# matplotlib has one set of settings and one text parser for all threads.
DRAWING = threading.RLock()
_UNFINISHED: set[Path] = set()


def discard_unfinished() -> None:
    """Remove the scratch files of a process that is about to exit without unwinding."""
    for scratch in list(_UNFINISHED):
        scratch.unlink(missing_ok=True)


@contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    """Yield an empty file that can take the place of `path`, and that has its permissions.

    Writing there and then renaming it means that a failed write never damages an existing file.
    """
    scratch = Path(os.path.realpath(path)).parent / f".bayeslin-{uuid.uuid4().hex}.part"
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
        scratch.touch(0o600 if path.exists() else 0o666)
        try:
            if path.exists():
                # Only a member of a group may give a file to it, and Windows has no groups.
                with suppress(OSError, AttributeError):
                    os.chown(scratch, -1, path.stat().st_gid)
                shutil.copymode(path, scratch)
            yield scratch
        finally:
            scratch.unlink(missing_ok=True)
            _UNFINISHED.discard(scratch)
    except OSError as error:
        raise BayeslinError(
            f"Cannot write '{path}': {error.strerror or error}. Choose another place."
        ) from error


def check_writable(path: PathLike) -> None:
    """Raise an error now if `path` could not be written later. Any file there is untouched."""
    with _scratch_beside(Path(path)) as scratch:
        scratch.write_bytes(b"")


def write(path: PathLike, content: Content) -> None:
    """Write one file atomically."""
    write_all({Path(path): content})


def write_all(files: Mapping[Path, Content]) -> None:
    """Write every file, or none if one of them does not fit on the disk."""
    with ExitStack() as stack:
        scratches = {}
        for path, content in files.items():
            scratches[path] = stack.enter_context(_scratch_beside(path))
            with scratches[path].open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
        for path, scratch in scratches.items():
            scratch.replace(os.path.realpath(path))  # A symbolic link stays a link.


def make_folder(path: Path) -> None:
    """Create a folder and its parents if need be, or raise an error that says why not."""
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BayeslinError(
            f"Cannot create the folder '{path}': {error.strerror}. Choose another place."
        ) from error


def check_distinct(inputs: Iterable[PathLike | None], outputs: Iterable[PathLike | None]) -> None:
    """Refuse to write over an input, or to write two outputs to one file.

    Paths are compared without case, since some file systems ignore it.
    """

    def identity(path: PathLike) -> str:
        return os.path.realpath(path).casefold()

    # Standard input may be a file that the shell opened.
    taken = {identity("/dev/stdin" if path == "-" else path) for path in inputs if path}
    for path in filter(None, outputs):
        if identity(path) in taken:
            raise BayeslinError(
                f"Writing '{path}' would replace a file in use. Choose another name."
            )
        taken.add(identity(path))
