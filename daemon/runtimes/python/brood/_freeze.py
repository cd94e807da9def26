"""Prepares everything that is alive, so that a worker which reads it writes nothing."""
import contextlib
import gc
import sys
import types
from collections.abc import Callable
from typing import Any

from . import _native
from ._census import family, loaded
from ._log import log

_NEWEST_KNOWN = (3, 15)


def _hold(subject: object, is_unwritten: Callable[[], bool]) -> bool:
    """Takes references in the ways that Python code does: in variables and in containers."""
    first = second = subject
    holders = [first, (second,), {0: subject}, lambda: subject]
    return is_unwritten() and len(holders) == 4


def _inside_code(code: types.CodeType) -> list[object]:
    return [code.co_consts, code.co_names, code.co_name, code.co_qualname, code.co_filename]


def _inside_array(array: Any) -> list[object]:
    """numpy's arrays of objects, which hold pandas' strings, show the collector nothing."""
    ndarray = loaded("numpy:ndarray")
    base, dtype = ndarray.base.__get__(array), ndarray.dtype.__get__(array)
    inside: list[object] = [base, dtype]
    parts = [ndarray.view(array, ndarray)] if dtype.hasobject and type(base) is not ndarray else []
    for part in parts:
        if part.dtype.names:
            parts += [part[name] for name in part.dtype.names]
        elif part.dtype.kind == "O":
            inside += part.ravel("K").tolist()
    return inside


def _fill_hash(value: object) -> None:
    try:
        hash(value)
    except Exception:
        pass


def _inside_time(time: Any) -> list[object]:
    """Each time that was parsed with an offset has a zone of its own."""
    _fill_hash(time)
    return [time.tzinfo]


def _inside_zone(zone: Any) -> list[object]:
    return list(zone.__getinitargs__())


def _inside_range(numbers: range) -> list[object]:
    return [numbers.start, numbers.stop, numbers.step]


def _fill_index(index: Any) -> None:
    """pandas builds an index's hash table at the first lookup, which each worker would repeat."""
    with contextlib.suppress(Exception):
        index.get_loc(index[0])


def _specials() -> dict[int, Callable[[Any], object]]:
    helpers: list[tuple[type | None, Callable[[Any], object]]] = [
        (types.CodeType, _inside_code), (loaded("numpy:ndarray"), _inside_array),
        (loaded("pandas:Index"), _fill_index), (loaded("decimal:Decimal"), _fill_hash),
        (loaded("datetime:date"), _fill_hash), (loaded("datetime:timedelta"), _fill_hash),
        (loaded("datetime:datetime"), _inside_time), (loaded("datetime:time"), _inside_time),
        (loaded("datetime:timezone"), _inside_zone), (range, _inside_range)]
    return {id(kind): helper for base, helper in helpers for kind in family(base)}


def _obstacle() -> str | None:
    """Why objects cannot be made immortal, if they cannot."""
    version = f"Python {sys.version_info[0]}.{sys.version_info[1]}"
    if sys.version_info[:2] < (3, 12):
        return f"{version} has no immortal objects"
    if sys.version_info[:2] > _NEWEST_KNOWN:
        return f"this brood does not know the objects of {version}"
    return None if _native.self_test(_hold) else f"this {version} has failed brood's self-test"


def freeze() -> None:
    """The garbage must have been collected, or it would be kept for ever."""
    obstacle = _obstacle()
    if sys.version_info[:2] <= _NEWEST_KNOWN:
        # The walk makes dicts by the million, and none of them is garbage.
        was_enabled = gc.isenabled()
        gc.disable()
        _native.walk(gc.get_objects(), _specials(), not obstacle)
        if was_enabled:
            gc.enable()
    gc.freeze()
    # The collector puts off a full collection until the young number a quarter of the old. This
    # one tells it that there are no old objects.
    gc.collect()
    if obstacle:
        _native.reading_copies()
        log(f"{obstacle}, so each worker copies the pages of the dataset that it reads, and is "
            f"replaced as it grows; on Python 3.12 to 3.{_NEWEST_KNOWN[1]} all workers would share "
            "one copy", "warning")
