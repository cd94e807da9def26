"""Sends `print`, `logging` and `brood.log` to the daemon's log, which names the worker.

That way is open in the sandbox too, and no two workers' lines are mixed.
"""
import io
import sys
from threading import get_ident
from typing import TYPE_CHECKING, Any

from . import _native

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_LEVELS = {"error": 0, "warning": 1, "info": 2}
_LONGEST = 1800  # bytes of a line that are held back until its end comes


def _send_output(line: bytes) -> None:
    _native.log(_LEVELS["info"], "output: ", line.strip(b"\r"))


def log(text: str, level: str) -> None:
    _native.log(_LEVELS[level], "", text.encode(errors="backslashreplace"))


class _Lines(io.RawIOBase):
    """Logs each finished line. Its descriptor is the real one, for the programs that jobs start."""

    def __init__(self, descriptor: int, name: str) -> None:
        self._descriptor = descriptor
        self._unfinished: dict[int, bytes] = {}  # by thread, since print writes a line in parts
        self.name = name

    def fileno(self) -> int:
        return self._descriptor

    def writable(self) -> bool:
        return True

    def write(self, data: "ReadableBuffer", /) -> int:
        new, thread = bytes(data), get_ident()
        *lines, rest = (self._unfinished.pop(thread, b"") + new).split(b"\n")
        if len(rest) >= _LONGEST:
            lines.append(rest)
        elif rest:
            self._unfinished[thread] = rest
        for line in lines:
            _send_output(line)
        return len(new)

    def flush(self) -> None:
        """Logs the unfinished lines of this thread, and of those that have ended."""
        for thread in list(self._unfinished):
            if thread == get_ident() or thread not in sys._current_frames():
                if rest := self._unfinished.pop(thread, None):
                    _send_output(rest)


def redirect_streams() -> None:
    for descriptor, name in (1, "stdout"), (2, "stderr"):
        getattr(sys, name).flush()
        lines: Any = _Lines(descriptor, f"<{name}>")
        stream = io.TextIOWrapper(lines, "utf-8", "backslashreplace", write_through=True)
        setattr(stream, "mode", "w")
        # Without the second name, code that wraps the buffer anew would have it closed.
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)
