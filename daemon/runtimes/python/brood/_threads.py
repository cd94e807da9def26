"""The threads that a build leaves, as Python knows them."""
import os
import sys
import threading
import warnings
from typing import Any

from ._census import loaded

# Packages whose threads start again after a fork, or that no job misses.
_HARMLESS = {"opentelemetry", "sentry_sdk", "tqdm"}


def end_default_executor(loop: Any) -> None:
    """An event loop makes a new one when it next needs it."""
    if executor := getattr(loop, "_default_executor", None):
        executor.shutdown()
        loop._default_executor = None


def end_shared_executors() -> None:
    """Packages keep these for their next call, and users have no handle on them: joblib's after
    scikit-learn's `n_jobs`, and asgiref's after a query of Django's in a coroutine."""
    for path in "joblib.externals.loky.reusable_executor", "loky.reusable_executor":
        if executor := loaded(f"{path}:_executor"):
            # joblib's own way also withdraws its work for atexit.
            getattr(executor, "terminate", executor.shutdown)()
    adapter = loaded("asgiref.sync:SyncToAsync")
    if executor := getattr(adapter, "single_thread_executor", None):
        executor.shutdown()
        adapter.single_thread_executor = type(executor)(max_workers=1)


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
    process = sys.modules.get("multiprocessing.process")
    if not process:
        return
    # A fork server serves only its parent, and ends only after the processes that it has forked.
    if server := loaded("multiprocessing.forkserver:_forkserver"):
        if not process.active_children():
            server._stop()
        server._forkserver_pid = None
    process._children.clear()
