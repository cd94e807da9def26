"""Converts a job's arguments, which arrive as bytes, by the annotations of its function."""
import inspect
import io
import sys
import types
import typing
from collections.abc import Callable, Mapping, MutableMapping, MutableSequence, Sequence
from typing import Any, NamedTuple, NoReturn

from ._errors import Refusal

_TRUTHS = {b"1": True, b"true": True, b"yes": True, b"on": True,
           b"0": False, b"false": False, b"no": False, b"off": False}


class _Conversion(NamedTuple):
    convert: Callable[[bytes], object]
    wanted: str  # for the error


def _to_bool(data: bytes) -> bool:
    return _TRUTHS[data.strip().lower()]


class _ToFile:
    def __call__(self, data: bytes) -> io.BytesIO:
        return io.BytesIO(data)

    def from_descriptor(self, fd: int) -> io.BufferedReader:
        """The extension calls this for a file that the client has sent by its descriptor."""
        return io.BufferedReader(io.FileIO(fd, closefd=False), 64 << 10)


def _from_json(kind: type, wanted: str) -> _Conversion:
    import json

    def convert(data: bytes) -> object:
        value = json.loads(data.decode())
        if not isinstance(value, kind):
            raise ValueError
        return value

    return _Conversion(convert, wanted)


def _conversion(annotation: Any) -> _Conversion | None:
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return _conversion(parts[0])
    if origin in (typing.Union, types.UnionType):
        others = [part for part in parts if part not in [types.NoneType]]
        return _conversion(others[0]) if len(others) == 1 else None
    if origin is typing.Literal:
        choices = {str(part).encode(): part for part in parts}
        return _Conversion(choices.__getitem__, "one of " + ", ".join(map(str, parts)))
    if isinstance(annotation, typing.NewType):
        return _conversion(annotation.__supertype__)
    if type(annotation).__name__ == "TypeAliasType":
        return _conversion(annotation.__value__)

    kind = origin or annotation
    if kind in (str, Any, object, inspect.Parameter.empty):
        return _Conversion(str, "UTF-8 text (annotate it as bytes to take any data)")
    if kind is typing.BinaryIO or (kind, parts) == (typing.IO, (bytes,)):
        return _Conversion(_ToFile(), "a file")
    if kind in (list, Sequence, MutableSequence):
        return _from_json(list, "a JSON array")
    if kind in (dict, Mapping, MutableMapping) or typing.is_typeddict(kind):
        return _from_json(dict, "a JSON object")
    for plain, conversion in [(bytes, _Conversion(bytes, "bytes")),
                              (int, _Conversion(int, "an int")),
                              (float, _Conversion(float, "a float")),
                              (bool, _Conversion(_to_bool, "a bool, such as 1, 0, true or false"))]:
        if kind is plain:
            return conversion
    return None


def _parameters(function: Callable[..., object]) -> list[inspect.Parameter]:
    """The return annotation is never evaluated, since it may name what only a type checker has."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format
        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
    else:
        signature = inspect.signature(function)
    return list(signature.parameters.values())


def _evaluate(annotation: object, function: Callable[..., object]) -> object:
    """Resolves an annotation that is written as a string, or names something in one."""
    holder = types.SimpleNamespace(__annotations__={"it": annotation})
    inner = inspect.unwrap(getattr(function, "func", function))
    module = sys.modules.get(getattr(inner, "__module__", ""))
    try:
        return typing.get_type_hints(holder, getattr(inner, "__globals__", None)
                                     or getattr(module, "__dict__", {}))["it"]
    except NameError:
        # In list[Unknown] and dict[str, Unknown], only the outside matters.
        outside = annotation.partition("[")[0] if isinstance(annotation, str) else annotation
        return annotation if outside in (annotation, "Optional") else _evaluate(outside, function)


class Signature:
    """What a job takes. The extension converts, and calls the methods to word its refusals."""

    def __init__(self, job: str, function: Callable[..., object]) -> None:
        self._job = job
        self._names: list[str] = []
        self._conversions: list[_Conversion] = []
        self.least = 0
        self.most: int | None = 0
        for parameter in _parameters(function):
            self._add(parameter, function)
        self.converters = tuple(conversion.convert for conversion in self._conversions)

    def _add(self, parameter: inspect.Parameter, function: Callable[..., object]) -> None:
        is_required = parameter.default is parameter.empty
        if parameter.kind is parameter.KEYWORD_ONLY and is_required:
            raise Refusal(f'the parameter "{parameter.name}" of the job {self._job} needs a '
                          "default, since clients cannot pass keywords")
        if parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD):
            return
        conversion = _conversion(_evaluate(parameter.annotation, function))
        if not conversion:
            raise Refusal(f'the parameter "{parameter.name}" of the job {self._job} is annotated '
                          f"as {inspect.formatannotation(parameter.annotation)}; arguments can be "
                          "str, bytes, int, float, bool, list or dict, or a BinaryIO")
        self._names.append(parameter.name)
        self._conversions.append(conversion)
        if parameter.kind is parameter.VAR_POSITIONAL:
            self.most = None
        else:
            self.most = len(self._names)
            self.least += is_required

    def reject_count(self, count: int) -> NoReturn:
        words = [name if i < self.least else f"[{name}]" for i, name in enumerate(self._names)]
        if self.most is None:
            words[-1] = f"[{self._names[-1]} ...]"
        fault = (f'the argument "{self._names[count]}" is missing' if count < self.least
                 else f"too many arguments ({count})")
        raise Refusal(f"{fault}; usage: {' '.join([self._job, *words])}")

    def reject_value(self, index: int, data: bytes, error: BaseException) -> NoReturn:
        if isinstance(error, MemoryError):
            raise error
        index = min(index, len(self._names) - 1)
        shown = data[:60].decode(errors="replace") + "..." * (len(data) > 60)
        detail = f" ({error})" if hasattr(error, "lineno") else ""
        raise Refusal(f'the argument "{self._names[index]}" of {self._job} must be '
                      f"{self._conversions[index].wanted}, and is {shown!r}{detail}")
