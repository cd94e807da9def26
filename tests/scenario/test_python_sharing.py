"""Reading does not write, and garbage is still collected. `make bench` has the figures at scale."""
import shutil

import pytest
from harness import is_alive, wait_for
from plugins import compile_library, pool
from pythons import inline, section, start

MIB = 1 << 20


@pytest.mark.parametrize("version", ["3.12", "3.13", "3.14", "3.15"])
def test_reading_copies_nothing_and_cycles_are_collected(daemon, version):
    start(daemon, section(daemon, "dataset.py", version) + pool())
    assert daemon.wire().call("read") < 2 * MIB
    is_collected, grown = daemon.wire().call("litter")
    assert is_collected and grown < 8 * MIB


def test_python_3_11_replaces_a_worker_that_has_copied_what_it_read(daemon):
    start(daemon, section(daemon, "dataset.py", "3.11", records=360_000) + pool())
    is_collected, grown = daemon.wire().call("litter")
    assert is_collected and grown < 8 * MIB
    worker, = daemon.workers()
    assert daemon.wire().call("read") > 64 * MIB
    wait_for(lambda: not is_alive(worker["pid"]), "the worker to retire")
    assert daemon.wire().call("read") > 64 * MIB
    assert "Python 3.11 has no immortal objects" in daemon.log()


HOLDER = """
#define Py_LIMITED_API 0x030b0000
#include <python3.11/Python.h>
static PyObject *held;
static PyObject *hold(PyObject *self, PyObject *object)
{
    PyObject *before = held ? held : Py_NewRef(Py_None);
    Py_INCREF(held = object);
    Py_INCREF(object);
    Py_DECREF(object);
    return before;
}
static PyMethodDef functions[] = {{"hold", hold, METH_O}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "holder", .m_methods = functions};
PyMODINIT_FUNC PyInit_holder(void) { return PyModule_Create(&module); }
"""


@pytest.mark.parametrize("version", ["3.12", "3.14", "3.15"])
def test_extensions_for_an_old_stable_abi_work_on_immortal_objects(daemon, folder, version):
    """They write the counts inline. One is ours, and keeps a reference; the other is Debian's."""
    compile_library(folder, "holder.abi3.so", HOLDER)
    shutil.copy("/usr/lib/python3/dist-packages/cryptography/hazmat/bindings/_rust.abi3.so", folder)
    start(daemon, inline(daemon, """import gc, holder
from _rust import asn1
numbers = [10**6 + n for n in range(100)]
signatures = [asn1.encode_dss_signature(n, n) for n in numbers]
holder.hold(numbers[-1])
@brood.job
def churn():
    gc.collect()
    return ([holder.hold(n) for n in numbers][1:],
            [asn1.decode_dss_signature(each)[0] for each in signatures])
""", version) + pool())
    numbers = [10**6 + n for n in range(100)]
    assert daemon.wire().pipeline([("churn",)] * 50) == [[numbers[:-1], numbers]] * 50
