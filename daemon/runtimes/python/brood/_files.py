"""Flushes Python's files, which nothing else does in a process that never finalizes."""
import contextlib
import io
import sys
import weakref
from typing import Any

from ._census import Census

BASE = "_io:_IOBase"
_BUFFERING = io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom

_left_open: list[Any] = []  # by the build


def _flush(files: list[Any]) -> None:
    for file in [*files, sys.stdout, sys.stderr]:
        with contextlib.suppress(ValueError, AttributeError):  # it is closed or detached, or None
            file.flush()


def _writers(census: Census) -> list[Any]:
    def is_writer(file: Any) -> bool:
        try:
            return bool(file.writable())
        except (ValueError, AttributeError):
            return False

    return [file for file in census[BASE]
            if not isinstance(file, (io.BytesIO, io.StringIO, io.FileIO)) and is_writer(file)]


def finish_build(census: Census) -> None:
    """Else every worker would write what is buffered, or none would."""
    _left_open[:] = [file for file in _writers(census) if isinstance(file, _BUFFERING)]
    flush_all()
    # At a worker's exit these would remove the master's temporary files.
    for finalizer in list(getattr(weakref.finalize, "_registry")):
        finalizer.atexit = False


def flush_all() -> None:
    """The standard streams, and the files that the build left open."""
    _flush(_left_open)


def finish_worker() -> None:
    own = _writers(Census(BASE))
    _flush([file for file in own if isinstance(file, _BUFFERING)])
    # A compressed file is whole only when it has been closed.
    for file in own:
        if not isinstance(file, (*_BUFFERING, io.RawIOBase)):
            file.close()
    _flush([file for file in own if isinstance(file, _BUFFERING)] + _left_open)
