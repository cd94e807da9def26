"""What the package does outside the daemon, as in a unit test. _daemon.py has the same names."""
import logging
from collections.abc import Callable
from typing import NoReturn


def add_job(name: str, function: Callable[..., object]) -> None:
    pass


def add_hook(moment: str, hook: Callable[[], object]) -> None:
    pass


def setting(name: str) -> None:
    return None


def row(table: str, key: object = None) -> NoReturn:
    raise LookupError(f"there is no table named {table!r} outside the daemon; in a test, replace "
                      "brood.row and brood.rows, for example with unittest.mock.patch")


all_rows = rows_of_key = row


def progress(done: int, total: int) -> None:
    pass


def log(text: str, level: str) -> None:
    logging.getLogger("brood").log(getattr(logging, level.upper()), "%s", text)
