"""A small lookup, and jobs that take and return each kind of value."""
import random

import brood
import numpy

NAMES = {str(key): f"value-{key}"
         for key in range(10 ** 7, 10 ** 7 + int(brood.setting("keys", 0)))}
draw, count = random.Random(1), int(brood.setting("elements", 0))
LARGE = {"ints": [draw.randrange(10 ** 9) for _ in range(count)],
         "floats": [draw.random() for _ in range(count)],
         "strings": [f"value-{number}" for number in range(count)],
         "numpy": numpy.random.default_rng(1).random(count)}


@brood.job
def lookup(key: str) -> str:
    return NAMES[key]


@brood.job
def multiply(times: int, number: float) -> float:
    return times * number


@brood.job
def describe(record: dict[str, object]) -> dict[str, object]:
    return record


@brood.job
def large(kind: str) -> object:
    return LARGE[kind]
