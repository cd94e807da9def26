#include "daemon/runtimes/python/extension/awaits.h"

#include <brood/host.h>
#include <stdatomic.h>

static char note[4096];
static atomic_size_t note_size; /* 0 while the note changes */

PyObject *awaits_note(PyObject *self, PyObject *lines)
{
    (void)self;
    const char *text;
    if (!PyArg_Parse(lines, "y", &text))
        return NULL;
    note_size = 0;
    snprintf(note, sizeof note, "%s", text);
    note_size = strlen(note);
    return api_hold(Py_None);
}

void awaits_dump(void)
{
    if (note_size)
        (void)!write(BROOD_HOST_STACK_FD, note, note_size);
}
