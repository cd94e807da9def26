"""The threads that a build leaves, as Python knows them."""
import os
import sys
import threading
import warnings
from typing import Any

# Packages whose threads start again after a fork, or that no job misses.
_HARMLESS = {"opentelemetry", "sentry_sdk", "tqdm"}


def end_default_executor(loop: Any) -> None:
    """An event loop makes a new one when it next needs it."""
    if executor := getattr(loop, "_default_executor", None):
        executor.shutdown()
        loop._default_executor = None


def run_fork_handlers() -> None:
    """A package may end its threads in a handler that it gave to os.register_at_fork."""
    if threading.active_count() == 1:
        return
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if child == 0:
        os._exit(0)
    os.waitpid(child, 0)


def name_thread(native_id: int) -> tuple[str, bool] | None:
    """The thread's name, and whether it is harmless."""
    for thread in threading.enumerate():
        if thread.native_id == native_id:
            origin = getattr(getattr(thread, "_target", None) or type(thread), "__module__", None)
            return thread.name, str(origin).partition(".")[0] in _HARMLESS
    return None


def join_all() -> None:
    """What Python does at its exit: executors finish their work, and other threads are joined."""
    getattr(threading, "_shutdown")()


def forget_processes() -> None:
    """A worker must not end or wait for the processes that the build started."""
    if process := sys.modules.get("multiprocessing.process"):
        process._children.clear()
