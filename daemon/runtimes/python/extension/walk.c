#include "daemon/runtimes/python/extension/walk.h"

#include "daemon/runtimes/python/extension/immortal.h"
#include "daemon/util/address_set.h"
#include "ipc/array.h"

#include <dlfcn.h>

enum {
    MANAGED_DICT = 1 << 4, /* a flag of types whose instances make their __dict__ when asked */
    MAX_TUPLE_DEPTH = 4,
    KINDS = 61,
    VERSION_3_14 = 0x030e0000,
};

/* What the walk needs to know of a type, which is too slow to ask for each instance. */
struct kind {
    PyTypeObject *type;
    unsigned long flags;
    traverseproc traverse;
    PyObject *special; /* or NULL */
};

struct walk {
    bool makes_immortal;
    PyObject *specials; /* {type: function}, for the types whose instances need Python's help */
    int (*assign_version_tag)(PyTypeObject *type);
    struct address_set *visited;
    struct kind kinds[KINDS]; /* those met last, by their addresses */
    /* Objects that have been met and not yet looked into. The walk owns a reference to each. */
    PyObject **stack;
    size_t depth, capacity;
};

static bool is_atom(PyObject *object)
{
    return PyUnicode_CheckExact(object) || PyLong_CheckExact(object) ||
           PyFloat_CheckExact(object) || PyBytes_CheckExact(object) || PyBool_Check(object) ||
           object == Py_None;
}

/* Whether hashing the tuple runs no code of the user's. */
static bool is_plain_tuple(PyObject *tuple, int depth)
{
    for (Py_ssize_t i = PyTuple_Size(tuple); i--;) {
        PyObject *item = PyTuple_GetItem(tuple, i);
        if (!is_atom(item) && !(PyTuple_CheckExact(item) && depth < MAX_TUPLE_DEPTH &&
                                is_plain_tuple(item, depth + 1)))
            return false;
    }
    return true;
}

static void fill_string(PyObject *string)
{
    static hashfunc hash;
    if (!hash)
        hash = PyType_GetSlot(&PyUnicode_Type, Py_tp_hash);
    hash(string);
    /* A lone surrogate has no UTF-8. */
    if (!PyUnicode_AsUTF8AndSize(string, NULL))
        PyErr_Clear();
}

static void fill_atom(PyObject *atom)
{
    if (PyUnicode_CheckExact(atom))
        fill_string(atom);
    else if (PyBytes_CheckExact(atom))
        PyObject_Hash(atom);
}

static void settle(const struct walk *walk, PyObject *object)
{
    if (walk->makes_immortal)
        immortal_make(object);
}

static int no_memory(void)
{
    PyErr_NoMemory();
    return -1;
}

/* A visitproc. Since the object's container is being traversed, it must not run Python code. */
static int meet(PyObject *object, void *context)
{
    struct walk *walk = context;
    enum address_set_answer answer =
        object ? address_set_add(walk->visited, object) : ADDRESS_SET_KNOWN;
    if (answer != ADDRESS_SET_NEW)
        return answer == ADDRESS_SET_KNOWN ? 0 : no_memory();
    if (is_atom(object)) {
        fill_atom(object);
        settle(walk, object);
        return 0;
    }
    PyObject **stack = array_make_room(walk->stack, &walk->capacity, walk->depth, sizeof(void *));
    if (!stack)
        return no_memory();
    walk->stack = stack;
    walk->stack[walk->depth++] = api_hold(object);
    return 0;
}

/* Takes over the reference to `object`, which is NULL if the call that was to make it has failed.
 */
static int meet_new(struct walk *walk, PyObject *object)
{
    OWNED PyObject *held = object;
    return held ? meet(held, walk) : -1;
}

/* The function fills the object's own caches, and may return a list of what tp_traverse hides. */
static int ask_python(struct walk *walk, PyObject *function, PyObject *object)
{
    OWNED PyObject *hidden = PyObject_Vectorcall(function, &object, 1, NULL);
    if (!hidden)
        return -1;
    for (Py_ssize_t i = PyList_Check(hidden) ? PyList_Size(hidden) : 0; i--;)
        if (meet(PyList_GetItem(hidden, i), walk) < 0)
            return -1;
    return 0;
}

/* NULL with an exception set. */
static const struct kind *kind_of(struct walk *walk, PyTypeObject *type)
{
    struct kind *kind = &walk->kinds[(uintptr_t)type % KINDS];
    if (kind->type == type)
        return kind;
    /* The keys are addresses, since a metaclass can give its classes any hash, or none. */
    OWNED PyObject *address = PyLong_FromVoidPtr(type);
    if (!address || meet((PyObject *)type, walk) < 0)
        return NULL;
    *kind = (struct kind){type, PyType_GetFlags(type), PyType_GetSlot(type, Py_tp_traverse),
                          PyDict_GetItem(walk->specials, address)};
    return kind;
}

static int look_into(struct walk *walk, PyObject *object)
{
    const struct kind *kind = kind_of(walk, Py_TYPE(object));
    if (!kind)
        return -1;
    unsigned long flags = kind->flags;
    if (kind->type == &PyFrozenSet_Type ||
        (kind->type == &PyTuple_Type && Py_Version >= VERSION_3_14 && is_plain_tuple(object, 0)))
        PyObject_Hash(object);
    if (flags & Py_TPFLAGS_UNICODE_SUBCLASS)
        fill_string(object);
    if ((flags & Py_TPFLAGS_TYPE_SUBCLASS) && walk->assign_version_tag)
        walk->assign_version_tag((PyTypeObject *)object);
    if ((flags & MANAGED_DICT) && meet_new(walk, PyObject_GenericGetDict(object, NULL)) < 0)
        return -1;
    if (kind->special && ask_python(walk, kind->special, object) < 0)
        return -1;

    /* A dict whose keys are all strings does not traverse them. */
    PyObject *key;
    for (Py_ssize_t at = 0;
         (flags & Py_TPFLAGS_DICT_SUBCLASS) && PyDict_Next(object, &at, &key, NULL);)
        if (meet(key, walk) < 0)
            return -1;
    return kind->traverse && PyObject_IS_GC(object) ? kind->traverse(object, meet, walk) : 0;
}

static int walk_from(struct walk *walk, PyObject *root)
{
    int result = meet(root, walk);
    while (walk->depth) {
        OWNED PyObject *object = walk->stack[--walk->depth];
        if (result == 0)
            result = look_into(walk, object);
        settle(walk, object);
    }
    return result;
}

PyObject *walk_all(PyObject *self, PyObject *arguments)
{
    (void)self;
    PyObject *roots;
    int makes_immortal;
    struct walk walk = {.assign_version_tag =
                            dlsym(RTLD_DEFAULT, "PyUnstable_Type_AssignVersionTag")};
    if (!PyArg_ParseTuple(arguments, "O!O!p", &PyList_Type, &roots, &PyDict_Type, &walk.specials,
                          &makes_immortal))
        return NULL;
    walk.makes_immortal = makes_immortal;
    if (!(walk.visited = address_set_new()))
        return PyErr_NoMemory();

    /* The list of roots itself is to be freed. */
    int result = address_set_add(walk.visited, roots) == ADDRESS_SET_NO_MEMORY ? no_memory() : 0;
    for (Py_ssize_t i = 0; result == 0 && i < PyList_Size(roots); i++)
        result = walk_from(&walk, PyList_GetItem(roots, i));
    free(walk.stack);
    address_set_free(walk.visited);
    return result == 0 ? api_hold(Py_None) : NULL;
}
