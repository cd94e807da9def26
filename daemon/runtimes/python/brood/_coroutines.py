"""Runs `async def` jobs and hooks to their end, on one event loop for the life of the process.

If the build has left a loop open, that is the one, since its sessions and locks are bound to it.
"""
import inspect
import os
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from . import _native

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

is_awaitable = inspect.isawaitable

_NOTE_INTERVAL = 0.02  # seconds

_loop: "AbstractEventLoop | None" = None
_is_wanted = False


def note_function(function: Callable[..., object]) -> None:
    global _is_wanted
    _is_wanted |= any(map(inspect.iscoroutinefunction,
                          [function, inspect.unwrap(function), type(function).__call__]))


def adopt_loop(open_loops: "list[AbstractEventLoop]") -> None:
    """At the end of the build. A loop that is made now spares each worker the imports, and exists
    before its sandbox closes."""
    global _loop
    if open_loops:
        _loop = _loop or open_loops[-1]
    elif _is_wanted:
        _event_loop()


def _event_loop() -> "AbstractEventLoop":
    import asyncio
    global _loop
    if _loop is None or _loop.is_closed():
        _loop = asyncio.new_event_loop()
    return _loop


def _note_awaits(coroutine: Any) -> None:
    """For the log of a job that turns out to be slow or to hang."""
    lines: list[str] = []
    while frame := getattr(coroutine, "cr_frame", None):
        lines.append(f'  File "{frame.f_code.co_filename}", line {frame.f_lineno} in '
                     f"{frame.f_code.co_name} (last seen awaiting)\n")
        coroutine = coroutine.cr_await
    _native.note_awaits(os.fsencode("".join(reversed(lines))))


def finish(awaitable: Awaitable[object]) -> object:
    loop = _event_loop()
    timer = loop.call_later(_NOTE_INTERVAL, lambda: watch())

    def watch() -> None:
        nonlocal timer
        _note_awaits(awaitable)
        timer = loop.call_later(_NOTE_INTERVAL, watch)

    try:
        return loop.run_until_complete(awaitable)
    finally:
        timer.cancel()
        _native.note_awaits(b"")


def finishing(function: Callable[..., object]) -> Callable[..., object]:
    """The same function, which returns its result even if it is a coroutine's."""
    def call(*arguments: object) -> object:
        result = function(*arguments)
        return finish(result) if is_awaitable(result) else result

    return call
