#include "daemon/runtimes/python/command.h"

#include "daemon/runtimes/interpreter_command.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Every Python, however old, can run this. */
static const char probe[] =
    "import sys\n"
    "name = getattr(getattr(sys, 'implementation', None), 'name', 'cpython')\n"
    "if name != 'cpython': verdict = 'is ' + name\n"
    "elif sys.version_info < (3, 11): verdict = 'is Python %d.%d' % sys.version_info[:2]\n"
    "elif 't' in sys.abiflags: verdict = 'is a free-threaded build'\n"
    "else: verdict = 'ok'\n"
    "print('" INTERPRETER_COMMAND_MARK "' + verdict)\n";

static struct interpreter_command command_of(const struct conf *conf)
{
    return (struct interpreter_command){conf, conf->pythons, "python", "Python"};
}

const char *python_command_check(const struct conf *conf)
{
    struct interpreter_command command = command_of(conf);
    char verdict[128];
    const char *fault = interpreter_command_probe(
        &command, (const char *const[]){"-S", "-c", probe, NULL}, verdict, sizeof verdict);
    if (fault || strcmp(verdict, "ok") == 0)
        return fault;
    return interpreter_command_blame(
        &command,
        "%s; brood needs CPython 3.11 or later, with the GIL. Name one with \"interpreter\"",
        verdict);
}

const char *python_command_exec(const struct conf *conf, const char *files)
{
    const char *fault = python_command_check(conf);
    if (fault)
        return fault;
    /* Python's own allocator maps arenas of its own, which would not be frozen. The package takes
     * this variable out again. */
    if (conf->heap == CONF_HEAP_HARDENED)
        setenv("PYTHONMALLOC", "malloc", true);
    /* Each worker is one unit of parallel work already. */
    const char *threads = getenv("OMP_NUM_THREADS") ?: "1";
    setenv("OMP_NUM_THREADS", threads, false);
    setenv("OPENBLAS_NUM_THREADS", threads, false);
    setenv("MKL_NUM_THREADS", threads, false);

    char script[PATH_MAX + 32];
    snprintf(script, sizeof script, "%s/python/brood/_start.py", files);
    struct interpreter_command command = command_of(conf);
    return interpreter_command_exec(&command, (const char *const[]){script, NULL});
}
