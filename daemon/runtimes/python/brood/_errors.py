"""Puts exceptions into words, for the client and for the log."""
import os
import traceback
from types import TracebackType

from . import _native
from ._log import log

OWN_FILES = os.path.dirname(__file__) + os.sep

# Endless recursion, or a message that quotes a request, must not flood the log.
_MOST_FRAMES = 100
_MOST_CHARACTERS = 32_000
_LONGEST_SUMMARY = 1000  # bytes


class Refusal(Exception):
    """An error of brood's own finding. Its message says it all, and it has no traceback."""


def _is_own(file: str) -> bool:
    return file.startswith((OWN_FILES, "<frozen importlib"))


def _from_users_code(frames: TracebackType | None) -> TracebackType | None:
    while frames and _is_own(frames.tb_frame.f_code.co_filename):
        frames = frames.tb_next
    return frames


def _log_indented(heading: str, text: str) -> None:
    log(heading, "error")
    if len(text) > _MOST_CHARACTERS:
        text = f"{text[:_MOST_CHARACTERS // 2]}\n[...]\n{text[-_MOST_CHARACTERS // 2:]}"
    for line in text.splitlines():
        log("  " + line, "error")


def _summary(error: BaseException) -> str:
    try:
        message = str(error)
    except Exception:
        message = "(its __str__ failed)"
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def _place(error: BaseException) -> str:
    """The innermost line that is not brood's."""
    if isinstance(error, SyntaxError) and error.filename and os.path.isfile(error.filename):
        return f"{error.filename}:{error.lineno}: "
    places = [f"{frame.f_code.co_filename}:{line}: "
              for frame, line in traceback.walk_tb(error.__traceback__)
              if not _is_own(frame.f_code.co_filename)]
    return places[-1] if places else ""


def report(error: BaseException, doing: str) -> bytes:
    """Logs the traceback, and returns "Type: message". Outside a job, the place comes first."""
    if isinstance(error, Refusal):
        line = str(error)
        if doing.startswith("job ") and _native.claim_error():
            log(f"{doing} failed: {line[:_LONGEST_SUMMARY]}", "error")
    else:
        # What has run out of memory must let go of it before anything can be logged.
        if isinstance(error, MemoryError):
            traceback.clear_frames(error.__traceback__)
        line = _summary(error)
        if _native.claim_error():
            _log_indented(f"{doing} raised an exception:", "".join(traceback.format_exception(
                type(error), error, _from_users_code(error.__traceback__), -_MOST_FRAMES)))
    if not doing.startswith("job "):
        line = _place(error) + line
    data = line.replace("\0", " ").encode(errors="backslashreplace")
    if len(data) > _LONGEST_SUMMARY:
        data = data[:_LONGEST_SUMMARY].decode(errors="ignore").encode() + b"..."
    return data


def log_stack(heading: str) -> None:
    """Logs where the user's code is now."""
    frames = [frame for frame in traceback.extract_stack(limit=_MOST_FRAMES)
              if not _is_own(frame.filename)]
    _log_indented(heading, "".join(traceback.format_list(frames)))
