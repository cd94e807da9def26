"""Jobs for brood, the daemon that builds a dataset once and shares it between forked workers.

    import brood

    model = load()                  # runs once, in the master

    @brood.job
    def predict(text: str, top: int = 3) -> list[str]:
        return model.best(text, top)

Outside the daemon the decorators leave their functions as they are, so a job can be tested as a
plain function. There are no settings and no tables there, and `log` goes to `logging`.
"""
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload

if TYPE_CHECKING or hasattr(sys, "_brood_master"):
    from . import _daemon as _backend
else:
    from . import _standalone as _backend

__all__ = ["before_freeze", "job", "log", "on_worker_exit", "on_worker_start", "progress", "row",
           "rows", "setting"]

_Job = TypeVar("_Job", bound=Callable[..., Any])
_Hook = TypeVar("_Hook", bound=Callable[[], Any])
_Default = TypeVar("_Default")


@overload
def job(function: _Job, /) -> _Job: ...
@overload
def job(name: str | None = None) -> Callable[[_Job], _Job]: ...


def job(name: Any = None) -> Any:
    """Makes a job of a function: `@job` under its own name, `@job("other.name")` under another.

    Its arguments are converted by their annotations, and its result is the reply.
    """
    def register(function: _Job) -> _Job:
        _backend.add_job(name if isinstance(name, str) else function.__name__, function)
        return function

    return register if name is None or isinstance(name, str) else register(name)


def before_freeze(hook: _Hook) -> _Hook:
    """Runs the function in the master, when every section has been built."""
    _backend.add_hook("before_freeze", hook)
    return hook


def on_worker_start(hook: _Hook) -> _Hook:
    """Runs the function in each new worker, before its first job and before its sandbox closes."""
    _backend.add_hook("on_worker_start", hook)
    return hook


def on_worker_exit(hook: _Hook) -> _Hook:
    """Runs the function in a worker that retires, but never after a crash or a time-out."""
    _backend.add_hook("on_worker_exit", hook)
    return hook


@overload
def setting(name: str) -> str | None: ...
@overload
def setting(name: str, default: _Default) -> str | _Default: ...


def setting(name: str, default: object = None) -> object:
    """The value of a key in the script's section of the ini file, or else `default`."""
    value = _backend.setting(name)
    return default if value is None else value


def row(table: str, key: str | int) -> dict[str, str] | None:
    """The first row of a table with this key, by column name, or None.

    An unknown table is a LookupError, and a key that is malformed for the table a ValueError.
    """
    return _backend.row(table, key)


@overload
def rows(table: str) -> Iterator[dict[str, str]]: ...
@overload
def rows(table: str, key: str | int) -> Iterator[dict[str, str]]: ...


def rows(table: str, key: Any = ...) -> Iterator[dict[str, str]]:
    """All rows of a table in file order, or those with this key."""
    return _backend.all_rows(table) if key is ... else _backend.rows_of_key(table, key)


def progress(done: int, total: int = 0) -> None:
    """Reports how far the build has come. It is cheap enough to call for every record."""
    _backend.progress(done, total)


def log(text: object, level: Literal["info", "warning", "error"] = "info") -> None:
    """Writes a line to the daemon's log."""
    if level not in ("info", "warning", "error"):
        raise ValueError(f"the level must be 'info', 'warning' or 'error', and is {level!r}")
    _backend.log(str(text), level)
