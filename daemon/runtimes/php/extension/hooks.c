#include "daemon/runtimes/php/extension/hooks.h"

#include "daemon/runtimes/php/extension/engine.h"

struct hook {
    struct hook *next_at_start;
    brood_module *section;
    zval closure;
};

static bool may_add;
static struct hook *at_start, **last_at_start = &at_start;

void hooks_allow_adding(bool is_allowed)
{
    may_add = is_allowed;
}

static enum engine_end call(struct hook *hook)
{
    engine_enter(hook->section);
    return engine_call(&hook->closure);
}

static int run(brood_module *section, void *hook)
{
    return engine_conclude(section, call(hook), "a hook");
}

/* NULL with an exception pending. */
static struct hook *add(zend_execute_data *execute_data, typeof(brood_before_freeze) *at_moment)
{
    zval *callable, closure;
    if (zend_parse_parameters(ZEND_NUM_ARGS(), "z", &callable) != SUCCESS)
        return NULL;
    if (!may_add) {
        zend_throw_error(NULL, "%s() works only while a section's script loads",
                         get_active_function_name());
        return NULL;
    }
    if (!engine_make_closure(&closure, callable)) {
        zend_argument_type_error(1, "must be callable from outside any class");
        return NULL;
    }
    struct hook *hook = emalloc(sizeof *hook);
    *hook = (struct hook){NULL, engine_section(), closure};
    at_moment(hook->section, run, hook);
    return hook;
}

API_FUNCTION(hooks_before_freeze)
{
    add(execute_data, brood_before_freeze);
}

API_FUNCTION(hooks_on_worker_start)
{
    if ((*last_at_start = add(execute_data, brood_on_worker_start)))
        last_at_start = &(*last_at_start)->next_at_start;
}

API_FUNCTION(hooks_on_worker_exit)
{
    add(execute_data, brood_on_worker_exit);
}

const char *hooks_run_start(void)
{
    for (struct hook *hook = at_start; hook; hook = hook->next_at_start) {
        enum engine_end end = call(hook);
        if (end != ENGINE_RETURNED)
            return engine_report(end, "a hook", true);
    }
    return NULL;
}
