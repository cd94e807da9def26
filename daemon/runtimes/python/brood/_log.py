"""Sends `print`, `logging` and `brood.log` to the daemon's log, which names the worker.

That way is open in the sandbox too, and no two workers' lines are mixed.
"""
import codecs
import io
import sys
from typing import TYPE_CHECKING

from . import _native

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_LEVELS = {"error": 0, "warning": 1, "info": 2}
_LONGEST = 1900  # bytes; the log would cut a longer line


def _send(line: bytes, level: int) -> None:
    line = line.replace(b"\0", b"\\x00")
    while len(line) > _LONGEST:
        # This leaves out a character that the limit would cut in two.
        end = codecs.utf_8_decode(line[:_LONGEST], "replace", False)[1]
        _native.log(level, line[:end])
        line = line[end:]
    _native.log(level, line)


def log(text: str, level: str) -> None:
    _send(text.encode(errors="backslashreplace"), _LEVELS[level])


class _Lines(io.RawIOBase):
    """Logs each finished line. Its descriptor is the real one, for the programs that jobs start."""

    def __init__(self, descriptor: int, name: str) -> None:
        self._descriptor = descriptor
        self._unfinished = b""
        self.name = name

    def fileno(self) -> int:
        return self._descriptor

    def writable(self) -> bool:
        return True

    def write(self, data: "ReadableBuffer", /) -> int:
        new = bytes(data)
        *lines, self._unfinished = (self._unfinished + new).split(b"\n")
        for line in lines:
            _send(b"output: " + line, _LEVELS["info"])
        if len(self._unfinished) >= _LONGEST:
            self.flush()
        return len(new)

    def flush(self) -> None:
        if self._unfinished:
            self.write(b"\n")


def redirect_streams() -> None:
    for descriptor, name in (1, "stdout"), (2, "stderr"):
        getattr(sys, name).flush()
        stream = io.TextIOWrapper(_Lines(descriptor, f"<{name}>"), "utf-8", "backslashreplace",
                                  write_through=True)
        setattr(sys, name, stream)
