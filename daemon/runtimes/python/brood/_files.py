"""Flushes Python's files, which nothing else does in a process that never finalizes."""
import contextlib
import io
import os
import stat
import sys
import weakref
from typing import Any

from . import _native
from ._census import Census
from ._log import log

BASE = "_io:_IOBase"
_TEMPORARY_FOLDER = "tempfile:TemporaryDirectory"
_TEMPORARY_FILE = "tempfile:_TemporaryFileCloser"
CLASSES = BASE, _TEMPORARY_FOLDER, _TEMPORARY_FILE
_RANDOM_DEVICES = os.makedev(1, 8), os.makedev(1, 9)
_BUFFERING = io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom

_left_open: list[Any] = []  # by the build


def _write_out(file: Any, method: str) -> None:
    """One file's failure must not cost the others their data."""
    try:
        getattr(file, method)()
    except (ValueError, AttributeError):  # it is closed or detached, or None
        pass
    except Exception as error:
        log(f"cannot {method} {getattr(file, 'name', type(file).__name__)}: {error}", "error")


def _flush(files: list[Any]) -> None:
    for file in [*files, sys.stdout, sys.stderr]:
        _write_out(file, "flush")


def _writers(census: Census) -> list[Any]:
    def is_writer(file: Any) -> bool:
        try:
            return bool(file.writable())
        except (ValueError, AttributeError):
            return False

    return [file for file in census[BASE]
            if not isinstance(file, (io.BytesIO, io.StringIO, io.FileIO)) and is_writer(file)]


def _buffering(files: list[Any]) -> list[Any]:
    return [file for file in files if isinstance(file, _BUFFERING)]


def _drop_random_bytes(file: Any) -> None:
    """Every worker would take what has been read ahead from a random device for its own."""
    if type(file) is io.BufferedReader and type(file.raw) is io.FileIO and not file.closed:
        with contextlib.suppress(OSError):
            status = os.fstat(file.fileno())
            if stat.S_ISCHR(status.st_mode) and status.st_rdev in _RANDOM_DEVICES:
                file.read(len(file.peek()))


def _hand_over_temporaries(census: Census) -> None:
    """They last as long as the master, and then the broker removes them."""
    paths = [folder.name for folder in census[_TEMPORARY_FOLDER]
             if getattr(folder, "_delete", True) and folder._finalizer.alive]
    paths += [file.name for file in census[_TEMPORARY_FILE] if file.delete]
    for path in paths:
        _native.remove_later(os.path.abspath(os.fsencode(path)))
    # At a worker's exit these would remove the master's temporary files.
    for finalizer in list(getattr(weakref.finalize, "_registry")):
        finalizer.atexit = False


def finish_build(census: Census) -> None:
    """Else every worker would write what is buffered, or none would."""
    _left_open[:] = _buffering(_writers(census))
    flush_all()
    for file in census[BASE]:
        _drop_random_bytes(file)
    _hand_over_temporaries(census)


def flush_all() -> None:
    """The standard streams, and the files that the build left open."""
    _flush(_left_open)


def flush_worker() -> None:
    """What flush_all does, and the files that this worker has opened."""
    _flush(_buffering(_writers(Census(BASE))) + _left_open)


def finish_worker() -> None:
    own = _writers(Census(BASE))
    _flush(_buffering(own))
    # A compressed file is whole only when it has been closed.
    for file in own:
        if not isinstance(file, (*_BUFFERING, io.RawIOBase)):
            _write_out(file, "close")
    _flush(_buffering(own) + _left_open)
