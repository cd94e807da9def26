#include "daemon/runtimes/php/extension/stack.h"

#include "daemon/runtimes/php/extension/api.h"

enum { MAX_FRAMES = 64 };

/* PHP keeps the running instruction in a register, and stores it only ahead of one that may call or
 * throw. Until then, the frame has what an earlier one left in its place. */
static uint32_t line_of(const zend_execute_data *frame)
{
    const zend_op_array *code = &frame->func->op_array;
    uintptr_t offset = (uintptr_t)frame->opline - (uintptr_t)code->opcodes;
    bool is_stored = offset < code->last * sizeof(zend_op) && offset % sizeof(zend_op) == 0;
    return is_stored ? frame->opline->lineno : code->line_start;
}

static void dump_frame(const zend_execute_data *frame)
{
    const zend_function *function = frame->func;
    const char *class = function->common.scope ? ZSTR_VAL(function->common.scope->name) : "";
    const zend_string *name = function->common.function_name;
    char place[512] = "[internal function]", line[1024];
    if (ZEND_USER_CODE(function->type))
        snprintf(place, sizeof place, "%.480s:%u", ZSTR_VAL(function->op_array.filename),
                 line_of(frame));
    int size = snprintf(line, sizeof line, "  %s in %.200s%s%.200s\n", place, class,
                        *class && name ? "::" : "", name ? ZSTR_VAL(name) : "{main}");
    if (write(BROOD_HOST_STACK_FD, line, (size_t)size) < 0)
        return;
}

void stack_dump(void)
{
    const zend_execute_data *frame = EG(current_execute_data);
    for (int depth = 0; frame && depth < MAX_FRAMES; depth++, frame = frame->prev_execute_data)
        /* An internal function at the bottom is brood's own. */
        if (frame->func && (frame->prev_execute_data || ZEND_USER_CODE(frame->func->type)))
            dump_frame(frame);
}
