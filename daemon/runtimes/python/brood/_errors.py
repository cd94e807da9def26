"""Puts exceptions into words, for the client and for the log."""
import os
import traceback
from types import TracebackType

from ._log import log

OWN_FILES = os.path.dirname(__file__) + os.sep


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
    places = [f"{frame.f_code.co_filename}:{line}: "
              for frame, line in traceback.walk_tb(error.__traceback__)
              if not _is_own(frame.f_code.co_filename)]
    return places[-1] if places else ""


def report(error: BaseException, doing: str) -> bytes:
    """Logs the traceback, and returns "Type: message". Outside a job, the place comes first."""
    if isinstance(error, Refusal):
        line = str(error)
    else:
        # What has run out of memory must let go of it before anything can be logged.
        if isinstance(error, MemoryError):
            traceback.clear_frames(error.__traceback__)
        line = _summary(error)
        _log_indented(f"{doing} raised an exception:", "".join(
            traceback.format_exception(type(error), error, _from_users_code(error.__traceback__))))
    if not doing.startswith("job "):
        line = _place(error) + line
    return line.replace("\0", " ").encode(errors="backslashreplace")


def log_stack(heading: str) -> None:
    """Logs where the user's code is now."""
    frames = [frame for frame in traceback.extract_stack() if not _is_own(frame.filename)]
    _log_indented(heading, "".join(traceback.format_list(frames)))
