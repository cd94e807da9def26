"""The tools with which people look for faults in their modules."""
import os

import pytest
from harness import BROOD
from plugins import compile_library, error_of, pool, run

MODULE = """
#include <brood/module.h>
#include <stdlib.h>
static char *letters;
static void letter_at(brood_job *job, void *context)
{
    brood_reply_int(job, letters[atoi(brood_arg(job, 0).ptr)]);
}
int brood_module_build(brood_module *module)
{
    letters = calloc(26, 1);
    letters[25] = 'z';
    brood_register(module, "letter", letter_at, 0);
    return 0;
}
"""
TEXT = "[daemon]\nheap = system\n[module:letters]\npath = letters.so\n" + pool()


@pytest.fixture
def daemon(daemon):
    """Neither tool can run a broker that has a sanitizer of its own."""
    daemon.program = BROOD
    return daemon


def test_address_sanitizer_finds_a_jobs_fault_and_no_other(daemon, folder):
    compile_library(folder, "letters.so", MODULE, "-g", "-fsanitize=address")
    runtime = run("gcc", "-print-file-name=libasan.so").strip()
    daemon.start(TEXT, env={**os.environ, "LD_PRELOAD": runtime})
    wire = daemon.wire()
    assert wire.call("letter", 25) == ord("z") and "Sanitizer" not in daemon.log()
    assert error_of(wire.call("letter", 26)).startswith("CRASHED")
    daemon.wait_for_log("heap-buffer-overflow")
    daemon.wait_for_log("in letter_at")


def test_valgrind_finds_a_jobs_fault_and_no_other(daemon, folder):
    compile_library(folder, "letters.so", MODULE, "-g")
    daemon.start(TEXT, prefix=["valgrind", "-q", "--trace-children=yes"])
    wire = daemon.wire()
    assert wire.call("letter", 25) == ord("z")
    assert "==" not in daemon.log() and "warning" not in daemon.log()
    wire.call("letter", 26)
    daemon.wait_for_log("0 bytes after a block of size 26")
    assert "letter_at" in daemon.log()


WAITS = """
#include <brood/module.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <time.h>
static void wait_twice(brood_job *job, void *context)
{
    struct epoll_event event;
    brood_reply_array(job, 2);
    brood_reply_int(job, select(0, 0, 0, 0, &(struct timeval){.tv_usec = 300000}));
    brood_reply_int(job, epoll_wait(epoll_create1(0), &event, 1, 100));
}
static void toil(brood_job *job, void *context)
{
    int interrupted = 0;
    for (int round = 0; round < 300; round++) {
        for (volatile int step = 0; step < 500000; step++)
            continue;
        interrupted += nanosleep(&(struct timespec){.tv_nsec = 200000}, 0) != 0;
    }
    brood_reply_int(job, interrupted);
}
int brood_module_build(brood_module *module)
{
    brood_register(module, "wait_twice", wait_twice, 0);
    brood_register(module, "toil", toil, 0);
    return 0;
}
"""


def test_taking_a_slow_jobs_stack_interrupts_none_of_its_calls(daemon, folder):
    compile_library(folder, "waits.so", WAITS)
    wire = daemon.start("[daemon]\ndumpable = yes\n[module:waits]\npath = waits.so\n"
                        + pool(slow_job="30ms")).wire()
    for job, reply in ("wait_twice", [0, 0]), ("toil", 0):
        assert wire.call(job) == reply
        daemon.wait_for_log(f" {job} (waits.so+0x")
