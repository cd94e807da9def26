"""What makes a new process for each job cheap changes nothing that a job can rely on."""
import pytest
from plugins import compile_library, error_of, pool

MODULE = r"""
#include <brood/module.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 1 << 16, BALLAST = 48 << 20 };
static const char constant[] = "constant";
static const char *const relocated[] = {constant};
static int initialized = 1, zeroed;
static _Alignas(PAGE) char wiped[PAGE];

static void count(brood_job *job, void *context)
{
    brood_reply_array(job, 3);
    brood_reply_int(job, initialized++);
    brood_reply_int(job, zeroed++);
    brood_reply_int(job, wiped[0]);
}

static void describe(brood_job *job, void *context)
{
    const void *places[] = {describe, constant, relocated, &initialized};
    brood_reply_array(job, 4);
    for (int i = 0; i < 4; i++) {
        FILE *maps = fopen("/proc/self/maps", "r");
        char line[512];
        void *start, *end;
        while (fgets(line, sizeof line, maps) && sscanf(line, "%p-%p", &start, &end) == 2)
            if (start <= places[i] && places[i] < end)
                brood_reply_text(job, line);
        fclose(maps);
    }
}

static void vandalize(brood_job *job, void *context) { *(const char *volatile *)relocated = 0; }

/* It lasts for many of the broker's glances. */
static void linger(brood_job *job, void *context)
{
    usleep(50000);
    brood_reply_int(job, getpid());
}

static int start(brood_module *module, void *context)
{
    if (access("ballast", F_OK) == 0)
        memset(malloc(BALLAST), 1, BALLAST);
    return 0;
}

int brood_module_build(brood_module *module)
{
    initialized = 10, zeroed = 20, wiped[0] = 30;
    brood_register(module, "count", count, 0);
    brood_register(module, "describe", describe, 0);
    brood_register(module, "vandalize", vandalize, 0);
    brood_register(module, "linger", linger, 0);
    brood_on_worker_start(module, start, 0);
    return madvise(wiped, PAGE, MADV_WIPEONFORK);
}
"""


def start(daemon, settings="", **pool_settings):
    compile_library(daemon.folder, "own.so", MODULE, "-Wl,-z,relro,-z,separate-code")
    daemon.start(f"[daemon]\n{settings}\n[module:own]\npath = own.so\n" + pool(**pool_settings))
    return daemon.wire()


@pytest.mark.parametrize("settings", ["", "heap = system"])
def test_each_job_finds_a_librarys_variables_as_the_build_left_them(daemon, settings):
    wire = start(daemon, settings, max_jobs=1)
    assert wire.pipeline([("count",)] * 5) == [[10, 20, 0]] * 5


@pytest.mark.parametrize("settings, max_jobs, is_packed", [
    ("", 1, True), ("", 2, False), ("huge_pages = no", 1, False), ("dumpable = yes", 1, False)])
def test_libraries_are_packed_with_their_protection(daemon, settings, max_jobs, is_packed):
    lines = start(daemon, settings, max_jobs=max_jobs).call("describe")
    assert [line.split()[1] for line in lines] == ["r-xp", "r--p", "r--p", "rw-p"]
    assert ["brood-code" in line for line in lines[1:]] == [is_packed] * 3


def test_a_crash_among_packed_libraries_has_its_stack(daemon):
    assert "SIGSEGV" in error_of(start(daemon, max_jobs=1).call("vandalize"))
    daemon.wait_for_log("vandalize (own.so")


def test_a_start_that_takes_more_memory_than_earlier_ones_is_not_growth(daemon):
    wire = start(daemon, max_jobs=1, max_memory="16M")
    wire.pipeline([("count",)] * 3)
    (daemon.folder / "ballast").touch()
    pids = wire.pipeline([("linger",)] * 3)
    assert all(isinstance(pid, int) for pid in pids), pids
