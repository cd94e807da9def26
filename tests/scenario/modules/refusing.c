/* A job that fails two calls deep. */
#include <brood/module.h>

static volatile int depth; /* keeps the calls from becoming jumps */

static __attribute__((noinline)) void check_stock(brood_job *job)
{
    brood_reply_error(job, "out of stock");
    depth++;
}

static void order(brood_job *job, void *context)
{
    (void)context;
    check_stock(job);
    depth++;
}

int brood_module_build(brood_module *module)
{
    brood_register(module, "c.fail", order, NULL);
    return 0;
}
