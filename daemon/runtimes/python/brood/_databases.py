"""Django's and SQLAlchemy's connections, which do not recover by themselves from being cut."""
import sys
from collections.abc import Callable

from . import _native
from ._census import Census, loaded
from ._coroutines import finishing

SESSION = "sqlalchemy.orm.session:Session"
CONNECTION = "sqlalchemy.engine.base:Connection"
ENGINE = "sqlalchemy.engine.base:Engine"
CLASSES = SESSION, CONNECTION, ENGINE


def _has_django() -> bool:
    return "django.db" in sys.modules and bool(sys.modules["django.conf"].settings.configured)


def _is_remote(bind: object) -> bool:
    """Closing a SQLite database that is in memory would lose it."""
    return getattr(getattr(bind, "dialect", None), "name", None) != "sqlite"


def _close_sqlalchemy(census: Census) -> None:
    # Closing the session itself would detach its objects, which then could load nothing more.
    for session in census[SESSION]:
        if _is_remote(session.bind) and not _is_async(session.bind):
            while transaction := session.get_nested_transaction() or session.get_transaction():
                transaction.close()
    # A connection that is invalid connects again when it is next used.
    for connection in census[CONNECTION]:
        if not connection.closed and _is_remote(connection) and not _is_async(connection):
            connection.invalidate()
            if transaction := connection.get_transaction():
                transaction.rollback()
    for engine in filter(_is_remote, census[ENGINE]):
        engine.dispose(close=not _is_async(engine))


def _is_async(bind: object) -> bool:
    """Only a coroutine can close such a driver's connections, so they are left to be cut."""
    return getattr(getattr(bind, "dialect", None), "is_async", False)


def _in_both_threads(function: Callable[[], None]) -> None:
    """A coroutine's queries run in a thread of asgiref's, which has connections of its own. That
    is not started here, since a sandboxed worker cannot start one."""
    function()
    executor = getattr(loaded("asgiref.sync:SyncToAsync"), "single_thread_executor", None)
    if executor and executor._threads:
        executor.submit(function).result()


def _close_django() -> None:
    connections = sys.modules["django.db"].connections
    _in_both_threads(connections.close_all)
    for connection in connections.all():
        if connection.alias in getattr(connection, "_connection_pools", ()):
            connection.close_pool()


def _like_a_request(function: Callable[..., object]) -> Callable[..., object]:
    db, run = sys.modules["django.db"], finishing(function)

    def begin() -> None:
        db.reset_queries()
        db.close_old_connections()

    def call(*arguments: object) -> object:
        _in_both_threads(begin)
        try:
            return run(*arguments)
        finally:
            _in_both_threads(db.close_old_connections)

    return call


def finish_build(census: Census) -> None:
    _close_sqlalchemy(census)
    if _has_django():
        _close_django()
        _native.wrap_jobs(_like_a_request)
