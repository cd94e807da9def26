"""The parts of WSGI that are simpler in Python. The extension's wsgi.c serves the requests."""
import ast
import importlib
import io
import os
import stat
import sys
from collections.abc import Iterator
from types import TracebackType
from typing import Any, NoReturn

from . import _native
from ._errors import Refusal

_SMALL_FILE = 64 << 10  # copying less than this is quicker than passing a descriptor


class FileWrapper:
    """`wsgi.file_wrapper`. The broker sends a real file by itself, and the worker is free."""

    def __init__(self, filelike: Any, blksize: int = 8192) -> None:
        self.filelike = filelike
        self.blksize = blksize

    def __iter__(self) -> Iterator[bytes]:
        return self

    def __next__(self) -> bytes:
        if block := self.filelike.read(self.blksize):
            return block  # type: ignore[no-any-return]
        raise StopIteration

    def close(self) -> None:
        if hasattr(self.filelike, "close"):
            self.filelike.close()

    def region(self) -> tuple[int, int, int] | None:
        """The descriptor, offset and size of what is left to read, if that is plain bytes on disk.

        A compressed file has a descriptor too, so only Python's own kinds of file count.
        """
        file = self.filelike
        while type(file).__module__.startswith(("django.", "tempfile")) and hasattr(file, "file"):
            file = file.file
        raw = file.raw if type(file) in (io.BufferedReader, io.BufferedRandom) else file
        if type(raw) is not io.FileIO or not raw.readable():
            return None
        file.flush()
        status = os.fstat(raw.fileno())
        if not stat.S_ISREG(status.st_mode) or status.st_size - file.tell() < _SMALL_FILE:
            return None
        return raw.fileno(), file.tell(), status.st_size - file.tell()


def open_body(descriptor: int) -> io.BufferedReader:
    return io.BufferedReader(io.FileIO(descriptor), 64 << 10)


def raise_again(exc_info: tuple[type, BaseException, TracebackType]) -> NoReturn:
    raise exc_info[1].with_traceback(exc_info[2])


def _find(name: str) -> Any:
    """`module:name`; `module:factory("literal")`; or `module`, for its `application`."""
    module, _, text = name.partition(":")
    try:
        expression = ast.parse(text.strip() or "application", mode="eval").body
        call = expression if isinstance(expression, ast.Call) else None
        arguments = [ast.literal_eval(each) for each in call.args] if call else []
        keywords = {str(each.arg): ast.literal_eval(each.value)
                    for each in call.keywords} if call else {}
    except (SyntaxError, ValueError):
        raise Refusal(f'"wsgi" takes module:name, or module:factory() with literal arguments, '
                      f'and is "{name}"') from None
    found: Any = importlib.import_module(module)
    for attribute in ast.unparse(call.func if call else expression).split("."):
        if not hasattr(found, attribute):
            raise Refusal(f'"wsgi" names {name}, but there is no "{attribute}" in {module}')
        found = getattr(found, attribute)
    return found(*arguments, **keywords) if call else found


def load(name: str) -> None:
    application = _find(name)
    if not callable(application):
        raise Refusal(f'"wsgi" names {name}, which is a {type(application).__name__} and cannot '
                      "be called")
    # Keys that every request sets are here too, so that a copy has room for them.
    constants = {
        **dict.fromkeys(["REQUEST_METHOD", "REQUEST_URI", "SCRIPT_NAME", "PATH_INFO",
                         "QUERY_STRING", "SERVER_PROTOCOL", "SERVER_NAME", "SERVER_PORT",
                         "REMOTE_ADDR", "wsgi.input"]),
        "SERVER_SOFTWARE": "brood", "wsgi.version": (1, 0), "wsgi.url_scheme": "http",
        "wsgi.errors": sys.stderr, "wsgi.multithread": False, "wsgi.multiprocess": True,
        "wsgi.run_once": False, "wsgi.input_terminated": True, "wsgi.file_wrapper": FileWrapper,
    }
    _native.add_application(application, constants, FileWrapper)
