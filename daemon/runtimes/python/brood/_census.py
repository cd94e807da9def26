"""Finds the living instances of classes, with no work in Python for each object of the dataset."""
import gc
import sys
from itertools import compress
from typing import Any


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


class Census:
    """The instances of the classes at `paths` among the objects that are not frozen."""

    def __init__(self, *paths: str) -> None:
        # A metaclass can give its classes any hash, or none, so they are known by their ids.
        self._families = {path: set(map(id, family(loaded(path)))) for path in paths}
        wanted = set().union(*self._families.values())
        objects = gc.get_objects()
        self._found = list(compress(objects, map(wanted.__contains__, map(id, map(type, objects)))))

    def __getitem__(self, path: str) -> list[Any]:
        return [each for each in self._found if id(type(each)) in self._families[path]]
