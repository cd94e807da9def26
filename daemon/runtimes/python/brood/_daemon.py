"""What the package does in a master and its workers. _standalone.py has the same names."""
import functools
import operator
from collections.abc import Callable, Iterator

from . import _native
from ._arguments import Signature
from ._coroutines import finishing, note_function
from ._files import flush_worker
from ._log import log
from ._native import progress, setting

__all__ = ["add_hook", "add_job", "all_rows", "log", "progress", "row", "rows_of_key", "setting"]

_is_loading = False
_table = functools.cache(_native.open_table)


def while_loading(load: Callable[[], object]) -> None:
    """Calls `load`, which may add jobs and hooks."""
    global _is_loading
    _is_loading = True
    try:
        load()
    finally:
        _is_loading = False


def _check_loading(decorator: str) -> None:
    if not _is_loading:
        raise RuntimeError(f"brood.{decorator} works only while a section's script loads; "
                           "import this module from the top of that script")


def add_job(name: str, function: Callable[..., object]) -> None:
    _check_loading("job")
    signature = Signature(name, function)
    note_function(function)
    _native.add_job(name, function, signature, signature.converters, signature.least,
                    -1 if signature.most is None else signature.most)


def add_hook(moment: str, hook: Callable[[], object]) -> None:
    _check_loading(moment)
    _native.add_hook(moment, finishing(hook))
    if moment == "on_worker_start":
        # What the hook writes could not be flushed once a sandbox has closed.
        _native.add_hook(moment, flush_worker)


def _text(key: str | int) -> str:
    return key if isinstance(key, str) else str(operator.index(key))


def row(table: str, key: str | int) -> dict[str, str] | None:
    return _native.row(_table(table), key if type(key) is str else _text(key))


def rows_of_key(table: str, key: str | int) -> Iterator[dict[str, str]]:
    return iter(_native.rows_of_key(_table(table), _text(key)))


def all_rows(table: str) -> Iterator[dict[str, str]]:
    opened = _table(table)

    def in_file_order() -> Iterator[dict[str, str]]:
        rows, position = _native.next_rows(opened, 0)
        yield from rows
        while position:
            rows, position = _native.next_rows(opened, position)
            yield from rows

    return in_file_order()
