"""Jobs that show how arguments arrive and how results leave."""
import asyncio
import collections
import dataclasses
import enum
import functools
import logging
import os
import random
import sys
import threading
import typing
from typing import Annotated, Literal, Optional

import numpy

import brood

if typing.TYPE_CHECKING:
    from fractions import Fraction

logging.basicConfig(level=logging.INFO, format="%(name)s says %(message)s")
random.seed(7)
numpy.random.seed(7)
replayed = numpy.random.default_rng(7)
greeting = brood.setting("greeting")
cities = [row["city"] for row in brood.rows("cities")]
moments = []
brood.progress(1, 2)
print("the build has printed")


@dataclasses.dataclass
class Point:
    x: int
    tags: list


class Level(enum.IntEnum):
    HIGH = 3


Pair = collections.namedtuple("Pair", "left right")


def logged(function):
    @functools.wraps(function)
    def call(*arguments):
        return function(*arguments)
    return call


def nested(depth):
    return [nested(depth - 1)] if depth else 0


def circular():
    value = []
    value.append(value)
    return value


@brood.job("py.eval")
def evaluate(expression):
    return eval(expression)


@brood.job
def typed(text, data: bytes, count: int, ratio: float, flag: bool, items: list[int], named: dict):
    return repr((text, data, count, ratio, flag, items, named))


@brood.job
@logged
def optional(first: "int", second: Optional[float] = None, third: int | None = 3, *, quiet=True):
    return repr((first, second, third))


@brood.job
def spelled(mode: Literal["fast", "exact"], size: Annotated[int, "bytes"],
            parts: "list[Fraction]") -> "Fraction":
    return repr((mode, size, parts))


@brood.job
def total(start: float, *numbers: int):
    return start + sum(numbers)


@brood.job
async def later(text: str):
    await asyncio.sleep(0.001)
    if text == "fail":
        raise KeyError(text)
    return {"text": text, "sizes": numpy.array([len(text)])}


@brood.job
def chatter(threads: int, lines: int):
    def talk(name):
        for line in range(lines):
            print("thread", name, "line", line)

    sys.setswitchinterval(1e-6)
    talkers = [threading.Thread(target=talk, args=(name,)) for name in range(threads)]
    for talker in talkers:
        talker.start()
    for talker in talkers:
        talker.join()
    sys.setswitchinterval(0.005)


@brood.before_freeze
def frozen():
    moments.append("before_freeze")


@brood.on_worker_start
async def started():
    await asyncio.sleep(0)
    moments.append("on_worker_start")


@brood.on_worker_exit
def leaving():
    brood.log(f"worker {os.getpid()} leaves after {moments}")
