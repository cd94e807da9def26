#include "daemon/runtimes/php/extension/jobs.h"

#include "daemon/runtimes/php/extension/arguments.h"
#include "daemon/runtimes/php/extension/engine.h"
#include "daemon/runtimes/php/extension/lines.h"
#include "daemon/runtimes/php/extension/reply.h"
#include "daemon/runtimes/php/extension/streams.h"

enum { FEW_ARGUMENTS = 8 };

struct php_job {
    brood_module *section;
    zval closure;
    zend_fcall_info_cache target;
    const char *name;
    char *doing; /* "job NAME" */
};

struct call {
    struct php_job *function;
    brood_job *job;
};

static void call_and_reply(void *context)
{
    const struct call *call = context;
    struct php_job *function = call->function;
    const zend_function *code = function->target.function_handler;
    size_t count = brood_argc(call->job), made = 0;
    if (!arguments_check_count(function->name, code, count))
        return;
    zval few[FEW_ARGUMENTS], result;
    zval *arguments = count <= FEW_ARGUMENTS ? few : safe_emalloc(count, sizeof(zval), 0);
    while (made < count &&
           arguments_convert(function->name, code, call->job, made, &arguments[made]))
        made++;
    if (made == count) {
        zend_fcall_info info = {.size = sizeof info,
                                .retval = &result,
                                .params = arguments,
                                .param_count = (uint32_t)count};
        zend_call_function(&info, &function->target);
        if (!EG(exception))
            reply_write(call->job, &result);
        zval_ptr_dtor(&result);
    }
    while (made)
        zval_ptr_dtor(&arguments[--made]);
    streams_close_all();
    if (arguments != few)
        efree(arguments);
}

static void run_job(brood_job *job, void *context)
{
    struct php_job *function = context;
    engine_enter(function->section);
    enum engine_end end = engine_run(call_and_reply, &(struct call){function, job});
    /* A job's set_time_limit must not end a later one. */
    if (EG(timeout_seconds)) {
        zend_unset_timeout();
        EG(timeout_seconds) = 0;
    }
    lines_flush();
    if (end == ENGINE_RETURNED)
        return;
    const char *cause = engine_report(end, function->doing, false);
    /* An error that is left unclaimed would be logged with this extension's C stack. */
    if (end != ENGINE_THREW && brood_host_claim_error())
        brood_log(BROOD_ERROR, "%s failed, and its worker is replaced: %s", function->doing, cause);
    brood_reply_error(job, "%s", cause);
    if (end != ENGINE_THREW || engine_is_broken())
        brood_host_retire_after(job);
}

static void add_job(brood_module *section, zend_string *name, zval *callable)
{
    struct php_job *function = ecalloc(1, sizeof *function);
    if (!engine_make_closure(&function->closure, callable)) {
        engine_refuse("the job \"%s\" is of the type %s, and not callable", ZSTR_VAL(name),
                      zend_zval_type_name(callable));
        efree(function);
        return;
    }
    function->section = section;
    spprintf(&function->doing, 0, "job %s", ZSTR_VAL(name));
    function->name = function->doing + strlen("job ");
    zend_is_callable_ex(&function->closure, NULL, 0, NULL, &function->target, NULL);
    if (arguments_check_types(function->name, function->target.function_handler))
        brood_register(section, function->name, run_job, function);
}

void jobs_add_all(brood_module *section, HashTable *functions)
{
    zend_string *name;
    zval *callable;
    ZEND_HASH_FOREACH_STR_KEY_VAL (functions, name, callable) {
        ZVAL_DEREF(callable);
        if (name)
            add_job(section, name, callable);
        else
            engine_refuse("each job needs a name as its key, as in ['price' => price(...)]");
        if (EG(exception))
            return;
    }
    ZEND_HASH_FOREACH_END();
}
