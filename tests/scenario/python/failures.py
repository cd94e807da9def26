"""Jobs that go wrong. A test finds each guilty line by its comment."""
import asyncio
import ctypes
import os
import sys
import time

import brood

libc = ctypes.CDLL(None)
libc_with_the_gil = ctypes.PyDLL(None)


@brood.job
def fine():
    return "fine"


@brood.job
def exception():
    try:
        {}["absent"]
    except KeyError as error:
        raise ValueError("no such\nthing") from error  # exception


@brood.job
def leave():
    sys.exit(3)  # leave


@brood.job
def segfault():
    libc.strlen(8)  # segfault


@brood.job
def abort():
    os.abort()  # abort


@brood.job
def exit_at_once():
    os._exit(7)  # exit_at_once


@brood.job
def exit_in_c():
    libc.exit(9)  # exit_in_c


@brood.job
def recurse():
    return recurse()  # recurse


def there(depth):
    return back(depth + 1)  # recurse_far


def back(depth):
    return there(depth + 1)


@brood.job
def recurse_far():
    sys.setrecursionlimit(100_000)
    try:
        there(0)
    finally:
        sys.setrecursionlimit(1000)


class Mirror:
    def __getattr__(self, name):
        return getattr(self, name)  # recurse_in_c


@brood.job
def recurse_in_c():
    sys.setrecursionlimit(10**8)
    try:
        return Mirror().image
    finally:
        sys.setrecursionlimit(1000)


@brood.job
def ask_too_much():
    return bytearray(1 << 60)  # ask_too_much


@brood.job
def spin():
    while True: pass  # noqa: E701  # spin


@brood.job
def hang():
    libc.pause()  # hang


@brood.job
def deadlock():
    lock = ctypes.create_string_buffer(64)
    for _ in range(2):
        libc_with_the_gil.pthread_mutex_lock(lock)  # deadlock


async def never():
    await asyncio.Event().wait()  # await_for_ever


@brood.job
async def await_for_ever():
    await never()


@brood.job
def hoard():
    return [bytes(range(256)) * 256 for _ in range(1 << 15)]  # hoard


def descend():
    return descend()  # recurse_for_ever


@brood.job
def recurse_for_ever():
    sys.setrecursionlimit(10**7)
    descend()


@brood.job
def dawdle(seconds: float):
    began = time.monotonic()
    time.sleep(seconds)  # dawdle
    return time.monotonic() - began >= seconds


@brood.job
async def dawdle_in_async(seconds: float):
    return await asyncio.sleep(seconds, True)  # dawdle_in_async
