"""Finds the living instances of classes, with no work in Python for each object of the dataset."""
import gc
import sys
from typing import Any

from . import _native


def loaded(path: str) -> Any:
    """The thing named "module:attribute", if that module has been imported, and otherwise None."""
    module, _, attribute = path.partition(":")
    return getattr(sys.modules.get(module), "__dict__", {}).get(attribute)


def family(base: type | None) -> list[type]:
    """A class and all its subclasses."""
    found = [base] if base else []
    for each in found:
        found += type.__subclasses__(each)
    return found


def _classes(*paths: str) -> tuple[type, ...]:
    return tuple([kind for path in paths if isinstance(kind := loaded(path), type)])


class Census:
    """The instances of the classes at `paths` among the objects that are not frozen."""

    def __init__(self, *paths: str) -> None:
        self._found = _native.instances(gc.get_objects(), _classes(*paths))

    def __getitem__(self, path: str) -> list[Any]:
        return _native.instances(self._found, _classes(path))
