#include "daemon/runtimes/php/extension/engine.h"

#include "daemon/runtimes/php/extension/lines.h"
#include "ipc/utf8.h"

#include <brood/host.h>

enum { LONGEST_REPORT = 2048 };

static struct {
    zend_execute_data *bottom;
    brood_module *section;
    const zend_object *refusal; /* the pending exception, if it is one */
    bool is_broken;
} engine;

void engine_open(zend_execute_data *frame)
{
    /* Cutting the frame off from its caller keeps brood's own call out of stack traces. */
    frame->prev_execute_data = NULL;
    engine.bottom = frame;
}

static _Noreturn void end_forked_process(enum engine_end end)
{
    brood_host_claim_process();
    if (end == ENGINE_THREW)
        engine_report(end, "a process that PHP code forked", true);
    lines_flush();
    fflush(NULL);
    _exit(end == ENGINE_EXITED ? EG(exit_status) : end == ENGINE_RETURNED ? 0 : 255);
}

enum engine_end engine_run(void (*step)(void *context), void *context)
{
    volatile enum engine_end end = ENGINE_BAILED_OUT;
    zend_try
    {
        step(context);
        end = EG(exception) ? ENGINE_THREW : ENGINE_RETURNED;
    }
    zend_end_try();
    EG(current_execute_data) = engine.bottom;
    if (end == ENGINE_BAILED_OUT) {
        engine.is_broken = true;
        EG(exception) = NULL;
    } else if (end == ENGINE_THREW && zend_is_unwind_exit(EG(exception))) {
        end = ENGINE_EXITED;
        zend_clear_exception();
    }
    if (brood_host_is_forked())
        end_forked_process(end);
    return end;
}

static void call_closure(void *closure)
{
    zval result;
    call_user_function(NULL, NULL, (zval *)closure, &result, 0, NULL);
    zval_ptr_dtor(&result);
}

enum engine_end engine_call(zval *closure)
{
    return engine_run(call_closure, closure);
}

bool engine_is_broken(void)
{
    return engine.is_broken;
}

struct report {
    zend_object *exception;
    const char *doing;
    bool with_place;
    char line[LONGEST_REPORT];
};

/* Returns a property of the exception as a string, which the caller releases. */
static zend_string *property_text(zend_object *exception, zend_known_string_id name)
{
    zval spare;
    return zval_get_string(zend_read_property_ex(zend_get_exception_base(exception), exception,
                                                 ZSTR_KNOWN(name), true, &spare));
}

static void word_exception(struct report *report, bool is_refusal)
{
    zend_object *exception = report->exception;
    zend_string *message = property_text(exception, ZEND_STR_MESSAGE);
    zend_string *file = property_text(exception, ZEND_STR_FILE);
    zend_string *line = property_text(exception, ZEND_STR_LINE);
    char place[LONGEST_REPORT / 2] = "";
    if (report->with_place && ZSTR_LEN(file) && *ZSTR_VAL(file) != '[')
        snprintf(place, sizeof place, "%s:%s: ", ZSTR_VAL(file), ZSTR_VAL(line));
    snprintf(report->line, sizeof report->line, "%s%s%s%s", place,
             is_refusal ? "" : ZSTR_VAL(exception->ce->name),
             is_refusal || !ZSTR_LEN(message) ? "" : ": ", ZSTR_VAL(message));
    zend_string_release(message);
    zend_string_release(file);
    zend_string_release(line);
}

static void report_exception(void *context)
{
    struct report *report = context;
    zend_object *exception = report->exception;
    bool is_refusal = exception == engine.refusal;
    engine.refusal = NULL;
    word_exception(report, is_refusal);
    if (!is_refusal && brood_host_claim_error()) {
        zval trace;
        zend_call_known_instance_method_with_0_params(exception->ce->__tostring, exception, &trace);
        brood_log(BROOD_ERROR, "%s threw an exception:", report->doing);
        if (Z_TYPE(trace) == IS_STRING)
            lines_log(BROOD_ERROR, "  ", Z_STRVAL(trace), Z_STRLEN(trace));
        zval_ptr_dtor(&trace);
    } else if (is_refusal && !report->with_place && brood_host_claim_error()) {
        brood_log(BROOD_ERROR, "%s failed: %s", report->doing, report->line);
    }
    OBJ_RELEASE(exception);
    zend_clear_exception();
}

const char *engine_report(enum engine_end end, const char *doing, bool with_place)
{
    static struct report report;
    if (end == ENGINE_THREW) {
        report = (struct report){EG(exception), doing, with_place, "an exception was thrown"};
        EG(exception) = NULL;
        engine_run(report_exception, &report);
    } else if (end == ENGINE_EXITED) {
        snprintf(report.line, sizeof report.line, "%s called exit", doing);
    } else if (PG(last_error_message) && PG(last_error_file)) {
        snprintf(report.line, sizeof report.line, "Fatal error: %s in %s on line %d",
                 ZSTR_VAL(PG(last_error_message)), ZSTR_VAL(PG(last_error_file)),
                 PG(last_error_lineno));
    } else {
        snprintf(report.line, sizeof report.line, "PHP gave up on %s", doing);
    }
    report.line[utf8_whole_size(report.line, strlen(report.line))] = '\0';
    return report.line;
}

int engine_conclude(brood_module *section, enum engine_end end, const char *doing)
{
    lines_flush();
    return end == ENGINE_RETURNED ? 0 : brood_fail(section, "%s", engine_report(end, doing, true));
}

void engine_refuse(const char *format, ...)
{
    char message[LONGEST_REPORT];
    va_list arguments;
    va_start(arguments, format);
    utf8_format(message, sizeof message, format, arguments);
    va_end(arguments);
    engine.refusal = zend_throw_exception(zend_ce_error, message, 0);
}

bool engine_make_closure(zval *closure, zval *callable)
{
    if (!zend_is_callable(callable, 0, NULL))
        return false;
    zend_call_method_with_1_params(NULL, zend_ce_closure, NULL, "fromcallable", closure, callable);
    return Z_TYPE_P(closure) == IS_OBJECT;
}

void engine_enter(brood_module *section)
{
    engine.section = section;
}

brood_module *engine_section(void)
{
    return engine.section;
}
