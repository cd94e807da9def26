"""Python on the heap: its allocator, and the objects that the collector does not show the walk."""
import pytest
from plugins import pool
from pythons import inline, section, start

HIDDEN = """
from datetime import datetime
from dataset import growth
times = [datetime.fromisoformat(f"2020-01-01T00:00:00.{n:06}+01:00") for n in range(100_000)]
spans = [range(10**6 + n, 10**7 + n) for n in range(100_000)]
@brood.job
def read_hidden():
    return growth(lambda: all(hash(time) and time.utcoffset() and span.start < span.stop
                              for time, span in zip(times, spans)))
"""


@pytest.mark.parametrize("version", ["3.12", "3.14"])
def test_zones_and_bounds_are_shared(daemon, version):
    section(daemon, "dataset.py")
    start(daemon, inline(daemon, HIDDEN, version) + pool())
    assert daemon.wire().call("read_hidden") < 1 << 20


FREES = """
import ctypes, tracemalloc
api = ctypes.pythonapi
api.PyObject_Malloc.restype = ctypes.c_void_p
@brood.job
def free_twice():
    block = ctypes.c_void_p(api.PyObject_Malloc(1000))
    api.PyObject_Free(block)
    api.PyObject_Free(block)
@brood.job
def traced():
    return tracemalloc.get_object_traceback(bytes(1000)) is not None
"""


@pytest.mark.parametrize("version", ["3.11", "3.15"])
def test_the_heap_checks_pythons_own_blocks(daemon, version):
    start(daemon, inline(daemon, FREES, version) + pool())
    daemon.wire().call("free_twice")
    daemon.wait_for_log("double free of")


def test_tracemalloc_keeps_its_hooks(daemon):
    start(daemon, inline(daemon, FREES) + pool(), PYTHONTRACEMALLOC="1")
    assert daemon.wire().call("traced")


def test_numpy_is_reseeded_whatever_its_algorithm(daemon):
    start(daemon, inline(daemon, """import numpy
numpy.random.set_bit_generator(numpy.random.PCG64(1))
brood.job("draw")(lambda: numpy.random.random())
""") + pool(max_jobs=1))
    assert len(set(daemon.wire().pipeline([("draw",)] * 4))) == 4
