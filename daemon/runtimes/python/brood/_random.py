"""Gives each worker its own random numbers. Python's fork handler does so for `random` alone."""
import os
import sys
from typing import Any

from ._census import Census, loaded
from ._log import log

CLASSES = "random:Random", "numpy.random:Generator", "numpy.random:RandomState"
_MOST_NAMED = 10


def _is_safe(generator: object) -> bool:
    """Whether it is seeded anew in a worker, by us or by its owner, or has no state."""
    namers = [loaded("tempfile:_name_sequence"),
              *(getattr(loaded(f"{package}.synchronize:SemLock"), "_rand", None)
                for package in ("multiprocessing", "joblib.externals.loky.backend"))]
    known = [loaded("random:_inst"), loaded("numpy.random.mtrand:_rand"),
             *(getattr(namer, "_rng", None) for namer in namers)]
    return (any(generator is each for each in known)
            or isinstance(generator, loaded("random:SystemRandom") or ()))


def _global_names(generators: list[Any]) -> dict[int, str]:
    wanted = set(map(id, generators))
    return {id(value): f"{module}.{name}" for module, holder in list(sys.modules.items())
            for name, value in list(getattr(holder, "__dict__", {}).items()) if id(value) in wanted}


def warn_of_generators(census: Census) -> None:
    generators = [each for path in CLASSES for each in census[path] if not _is_safe(each)]
    if not generators:
        return
    names = _global_names(generators)
    for name in list(names.values())[:_MOST_NAMED]:
        log(f"the build made a random generator, {name}, from which every worker will draw the "
            "same numbers; seed it in on_worker_start if jobs use it", "warning")
    # Libraries keep many of these, which their users can do nothing about.
    if kinds := sorted({type(each).__name__ for each in generators if id(each) not in names}):
        log(f"other objects of the build hold random generators ({', '.join(kinds)}), from which "
            "every worker would draw the same numbers", "info")


def reseed() -> None:
    if numpy := sys.modules.get("numpy.random"):
        # seed() would run much more of numpy, and copy a hundred shared pages.
        try:
            numpy.set_state(("MT19937", memoryview(os.urandom(4 * 624)).cast("I"), 624))
        except ValueError:  # the build has given it another algorithm
            numpy.seed(memoryview(os.urandom(16)).cast("I").tolist())
    if generator := loaded("torch:default_generator"):
        generator.seed()
