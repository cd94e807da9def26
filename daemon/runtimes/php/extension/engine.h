/* Runs PHP code from C, and puts the ways in which it can fail into words. */
#pragma once

#include "daemon/runtimes/php/extension/api.h"

enum engine_end {
    ENGINE_RETURNED,
    ENGINE_THREW, /* the exception is still pending */
    ENGINE_EXITED,
    ENGINE_BAILED_OUT, /* after a fatal error, or since the visitor has left */
};

/* `frame` is that of a function which never returns. All PHP code is called from it, since PHP
 * makes an exception fatal when there is no frame. */
void engine_open(zend_execute_data *frame);

/* Runs `step`, and says how it has ended. A process that PHP code has forked ends here, so that it
 * cannot answer in its parent's place. */
enum engine_end engine_run(void (*step)(void *context), void *context);

/* The same, for a call of a Closure with no arguments. */
enum engine_end engine_call(zval *closure);

/* Whether it has ever bailed out. That leaves PHP's state good only for ending the process. */
bool engine_is_broken(void);

/* Returns one line about a failure, which lasts until the next call. It takes a pending exception,
 * and logs its trace as that of `doing`. */
const char *engine_report(enum engine_end end, const char *doing, bool with_place);

/* Fails the section if the end is a failure. Returns 0, or the result of brood_fail. */
int engine_conclude(brood_module *section, enum engine_end end, const char *doing);

/* Throws an error of brood's own finding, which is reported by its message alone. */
void engine_refuse(const char *format, ...) BROOD_PRINTF(1, 2);

/* False when `callable` is not one. */
bool engine_make_closure(zval *closure, zval *callable);

/* The section whose code runs. */
void engine_enter(brood_module *section);
brood_module *engine_section(void);
