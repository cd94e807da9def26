"""Runs `async def` jobs and hooks to their end, on one event loop for the life of the process.

If the build has left a loop open, that is the one, since its sessions and locks are bound to it.
"""
import inspect
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

is_awaitable = inspect.isawaitable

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


def finish(awaitable: Awaitable[object]) -> object:
    return _event_loop().run_until_complete(awaitable)


def finishing(function: Callable[..., object]) -> Callable[..., object]:
    """The same function, which returns its result even if it is a coroutine's."""
    def call(*arguments: object) -> object:
        result = function(*arguments)
        return finish(result) if is_awaitable(result) else result

    return call
