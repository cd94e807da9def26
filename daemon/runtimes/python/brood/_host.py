"""The Python half of a master and its workers. The extension calls each public function by name."""
import atexit
import faulthandler
import gc
import importlib
import os
import signal
import site
import sys
from typing import NoReturn

from . import (_coroutines, _daemon, _databases, _files, _loader, _log, _native, _random,
               _reporters, _threads)
from ._census import Census
from ._errors import OWN_FILES, log_stack, report
from ._freeze import freeze as freeze_objects
from ._replies import digits, plain, plain_key
from ._replies import refuse as refuse_reply
from ._threads import name_thread
from ._wsgi import load as load_wsgi
from ._wsgi import open_body, raise_again

__all__ = ["digits", "name_thread", "open_body", "plain", "plain_key", "raise_again",
           "refuse_reply", "report"]

_LOOP = "asyncio:AbstractEventLoop"
_exit_at_once = os._exit
_is_prepared = False
_own_pid = os.getpid()  # of the master or the worker, and not of what they fork


def main() -> NoReturn:
    faulthandler.register(signal.SIGRTMAX, _native.STACK_FD, all_threads=False)
    faulthandler.register(signal.SIGRTMAX - 1, _native.STACK_FD, all_threads=True)
    _native.serve(sys.modules[__name__], os.fsencode(OWN_FILES), signal.SIGRTMAX)


def _exit_with_stack(status: int) -> NoReturn:
    if os.getpid() == _own_pid:
        log_stack(f"os._exit({status}) was called here:")
    _exit_at_once(status)


def _prepare_for_tools() -> None:
    """A debugger talks through the real streams, and what a job prints comes before its reply."""
    getattr(sys.stdout, "reconfigure")(line_buffering=True)
    if "COVERAGE_PROCESS_START" in os.environ:
        importlib.import_module("coverage").process_startup()


def _prepare() -> None:
    for name in list(os.environb):
        if (value := _native.environment(name)) is None or name == b"PYTHONMALLOC":
            del os.environb[name]
        else:
            os.environb[name] = value
    for folder in [sys.prefix, sys.base_prefix, site.getusersitepackages()]:
        _native.trust_folder(os.fsencode(folder))
    if _native.is_trying():
        _prepare_for_tools()
    else:
        _log.redirect_streams()
    _loader.distrust_fresh_sources()
    setattr(os, "_exit", _exit_with_stack)


def build(script: bytes | None, module: str | None, wsgi: str) -> None:
    global _is_prepared
    if not _is_prepared:
        _is_prepared = True
        _prepare()
    if script:
        path = os.fsdecode(script)
        _daemon.while_loading(lambda: _loader.run_script(path))
        return
    _loader.search_first(os.getcwd())
    _daemon.while_loading(lambda: importlib.import_module(module) if module else load_wsgi(wsgi))


def finish() -> None:
    """Tidies what the build has left, while threads may still run."""
    gc.unfreeze()
    gc.collect()
    census = Census(_LOOP, *_files.CLASSES, *_databases.CLASSES, *_random.CLASSES,
                    *_reporters.CLASSES)
    loops = [loop for loop in census[_LOOP] if not loop.is_closed() and not loop.is_running()]
    if _native.is_trying():
        # The rest prepares for forks, and for a broker that tidies up after the master.
        _coroutines.adopt_loop(loops)
        return
    _databases.finish_build(census)
    for loop in loops:
        _threads.end_default_executor(loop)
    _coroutines.adopt_loop(loops)
    _threads.end_shared_executors()
    _reporters.deliver(census)
    _random.warn_of_generators(census)
    _files.finish_build(census)
    _threads.run_fork_handlers()
    _threads.forget_processes()


def freeze() -> None:
    freeze_objects()
    _files.flush_all()


def _adopt_scratch_folder() -> None:
    """os.environ and tempfile each remember the TMPDIR of the build."""
    folder = _native.environment(b"TMPDIR")
    if folder and folder != os.environb.get(b"TMPDIR"):
        os.environb[b"TMPDIR"] = folder
        if tempfile := sys.modules.get("tempfile"):
            setattr(tempfile, "tempdir", os.fsdecode(folder))


def start() -> None:
    global _own_pid
    _own_pid = os.getpid()
    _random.reseed()
    _adopt_scratch_folder()


def leave() -> None:
    _threads.join_all()
    atexit._run_exitfuncs()
    _files.finish_worker()


def end_child(error: BaseException | None) -> NoReturn:
    """Ends a process that a build, hook or job has forked, and that has come back out of it."""
    status = error.code if isinstance(error, SystemExit) else error and 1
    if error and not isinstance(error, SystemExit):
        report(error, "a forked process")
    _files.flush_all()
    _exit_at_once(status if isinstance(status, int) else int(status is not None))
