#include "daemon/runtimes/python/extension/lifecycle.h"

#include "daemon/runtimes/python/extension/allocator.h"
#include "daemon/runtimes/python/extension/awaits.h"
#include "daemon/runtimes/python/extension/glue.h"

#include <signal.h>

/* faulthandler's handler for a signal, which is the one way to read Python's stack at any moment
 * that every version has. */
static void (*dump_handler)(int number);
static int dump_signal;
static bool is_worker;

static void dump_stack(void)
{
    /* A worker's thread that Python does not know asks about the job, as the sampler does. */
    bool is_onlooker = is_worker && !PyGILState_GetThisThreadState();
    dump_handler(is_onlooker ? dump_signal - 1 : dump_signal);
    awaits_dump();
}

/* Takes over the reference to `result`. */
static int conclude(brood_module *section, PyObject *result, const char *doing)
{
    glue_end_if_forked();
    Py_DecRef(result);
    return result ? 0 : brood_fail(section, "%s", glue_report(doing));
}

static int build(brood_module *section, struct brood_code code)
{
    glue_enter(section);
    int status = conclude(section, glue_call("build", "(yzz)", code.script, code.module, code.wsgi),
                          "the build");
    glue_leave();
    return status;
}

static int finish(brood_module *section, void *context)
{
    (void)context;
    glue_enter(section);
    int status = conclude(section, glue_call("finish", "()"), "the end of the build");
    glue_leave();
    return status;
}

/* The master stays in the middle of a fork for good: it keeps the GIL, and never again runs Python
 * code. Each worker is that fork's child. So a fork costs the master nothing, and no thread that a
 * package starts after a fork is ever started in it. */
static int freeze(brood_module *section, void *context)
{
    (void)context;
    if (brood_host_is_trying())
        return 0;
    glue_enter(section);
    int status = conclude(section, glue_call("freeze", "()"), "the freeze");
    PyOS_BeforeFork();
    return status;
}

static int start(brood_module *section, void *context)
{
    (void)context;
    if (brood_host_is_trying())
        glue_enter(section);
    else
        PyOS_AfterFork_Child();
    is_worker = true;
    int status = conclude(section, glue_call("start", "()"), "the worker's start");
    glue_leave();
    return status;
}

static int leave(brood_module *section, void *context)
{
    (void)context;
    glue_enter(section);
    /* It keeps the GIL, so that no daemon thread is halfway through a write at the exit. */
    return conclude(section, glue_call("leave", "()"), "the worker's exit");
}

static enum brood_thread name_thread(pid_t thread, char *name, size_t size)
{
    const char *known;
    int is_harmless;
    enum brood_thread answer = BROOD_THREAD_FOREIGN;
    glue_enter(glue_section());
    PyObject *found = glue_call("name_thread", "(i)", thread);
    if (found && found != Py_None && PyArg_ParseTuple(found, "sp", &known, &is_harmless)) {
        snprintf(name, size, "%s", known);
        answer = is_harmless ? BROOD_THREAD_HARMLESS : BROOD_THREAD_NAMED;
    }
    Py_DecRef(found);
    PyErr_Clear();
    glue_leave();
    return answer;
}

PyObject *lifecycle_serve(PyObject *self, PyObject *arguments)
{
    (void)self;
    struct brood_interpreter interpreter = {.version = BROOD_VERSION,
                                            .build = build,
                                            .finish = finish,
                                            .freeze = freeze,
                                            .start = start,
                                            .exit = leave,
                                            .dump_stack = dump_stack,
                                            .name_thread = name_thread};
    PyObject *host;
    if (!PyArg_ParseTuple(arguments, "Oyi", &host, &interpreter.own_files, &dump_signal))
        return NULL;
    dump_handler = signal(dump_signal, SIG_DFL);
    signal(dump_signal - 1, SIG_DFL);
    allocator_install();
    glue_open(host);
    brood_host_main(&interpreter);
}
