"""The extension, which only a master can load."""
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

Table = tuple[int, str, tuple[str, ...]]
STACK_FD: int

def serve(host: ModuleType, own_files: bytes, dump_signal: int, /) -> NoReturn:
    """Becomes the master. faulthandler must write the calling thread's stack to STACK_FD for the
    signal, and those of all threads for the signal below it."""
def add_job(name: str, function: Callable[..., object], signature: object,
            converters: tuple[Callable[[bytes], object], ...], least: int, most: int, /) -> None:
    """Adds a job that takes from `least` to `most` arguments; -1 is no limit."""
def add_application(application: Callable[..., object], constants: dict[str, object],
                    file_wrapper: type, /) -> None:
    """Makes it the section's application. Each request's environ starts as a copy of `constants`."""
def add_hook(moment: str, hook: Callable[[], object], /) -> None: ...
def wrap_jobs(wrapper: Callable[[Callable[..., object]], Callable[..., object]], /) -> None: ...
def note_awaits(lines: bytes, /) -> None:
    """Lines that are to follow every stack that is logged, until the next call."""
def setting(name: str, /) -> str | None: ...
def progress(done: int, total: int, /) -> None: ...
def log(level: int, prefix: str, text: bytes, /) -> None: ...
def claim_error() -> bool:
    """Takes over the logging of the running job's error, and returns whether it is to be logged."""
def environment(name: bytes, /) -> bytes | None:
    """A variable as C has it now, which os.environ may not."""
def open_table(name: str, /) -> Table: ...
def row(table: Table, key: str, /) -> dict[str, str] | None: ...
def rows_of_key(table: Table, key: str, /) -> list[dict[str, str]]: ...
def next_rows(table: Table, after: int, /) -> tuple[list[dict[str, str]], int]:
    """Some rows in file order, and the `after` for the next call. 0 is both start and end."""
def instances(objects: list[Any], bases: tuple[type, ...], /) -> list[Any]:
    """The objects whose own type is one of the bases, or a subclass of one."""
def self_test(hold: Callable[[object, Callable[[], bool]], bool], /) -> bool:
    """Whether objects can be made immortal."""
def walk(roots: list[Any], specials: dict[int, Callable[[Any], object]], immortal: bool, /) -> None:
    """Prepares all that the roots reach for sharing.

    `specials` maps the id of a type to a function that is called with each of its instances. If
    that returns a list, the walk goes on into its items."""
def trust_folder(folder: bytes, /) -> None: ...
def remove_later(path: bytes, /) -> None: ...
def reading_copies() -> None: ...
def is_trying() -> bool:
    """Whether this is `brood try`."""
