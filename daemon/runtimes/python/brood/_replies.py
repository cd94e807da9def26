"""Turns the results that the extension cannot write into ones that it can."""
import decimal
import sys
from collections.abc import ItemsView, KeysView, Mapping, ValuesView
from typing import Any, NoReturn

from ._coroutines import finish, is_awaitable
from ._errors import Refusal

_SCALARS = (str, bytes, int, float, type(None))
_WRITABLE = (*_SCALARS, list, tuple)


def refuse(what: str) -> NoReturn:
    raise Refusal(f"the job returned {what}")


def digits(number: int) -> bytes:
    """str() refuses an int of more than 4,300 digits."""
    return format(decimal.Decimal(number), "f").encode()


def _holds_times(dtype: Any) -> bool:
    return dtype.base.kind in "Mm" or any(_holds_times(dtype[name]) for name in dtype.names or ())


def _type_name(value: object) -> str:
    kind = type(value)
    return ("" if kind.__module__ == "builtins" else kind.__module__ + ".") + kind.__qualname__


def _from_numpy(value: Any) -> object:
    # tolist() would give some times as bare numbers of an unnamed unit.
    if _holds_times(value.dtype):
        refuse(f"a numpy {value.dtype}, which a reply cannot hold")
    return (value.astype(float) if value.dtype.kind == "f" else value).tolist()


def plain(value: Any, depth: int) -> object:
    """A value of a type that the extension writes. `depth` is 0 for the result itself."""
    if depth == 0 and is_awaitable(value):
        value = finish(value)
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, (numpy.ndarray, numpy.generic)):
        value = _from_numpy(value)
    if isinstance(value, _WRITABLE) or type(value) is dict:
        return value
    if isinstance(value, (set, frozenset, KeysView, ValuesView, ItemsView)):
        return list(value)
    if isinstance(value, (bytearray, memoryview)):
        return bytes(value)
    if isinstance(value, Mapping):
        return dict(value.items())
    if hasattr(type(value), "__dataclass_fields__"):
        import dataclasses
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    refuse(f"a value of type {_type_name(value)}, which a reply cannot hold")


def plain_key(key: object) -> object:
    """Clients cannot read a map whose key is an array or a map."""
    numpy = sys.modules.get("numpy")
    value = _from_numpy(key) if numpy and isinstance(key, numpy.generic) else key
    if not isinstance(value, _SCALARS):
        refuse(f"a dict with a value of type {_type_name(key)} as a key, which a reply cannot hold")
    return value
