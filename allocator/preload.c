/* What only the drop-in library has: its re-key policy comes from the environment. */
#include <string.h>

#include "allocator/fault.h"
#include "allocator/layout.h"

__attribute__((constructor)) static void read_policy(void)
{
    static const struct {
        const char *name;
        enum heap_rekey policy;
    } policies[] = {
        {"lazy", HEAP_REKEY_LAZY},
        {"eager", HEAP_REKEY_EAGER},
        {"opt-out", HEAP_REKEY_OPT_OUT},
        {"off", HEAP_REKEY_OPT_OUT},
    };
    const char *name = heap_os_setting("BROOD_REKEY");
    if (!name || !*name)
        return;
    for (size_t i = 0; i < sizeof policies / sizeof *policies; i++) {
        if (strcmp(name, policies[i].name) == 0) {
            heap.policy = policies[i].policy;
            return;
        }
    }
    heap_die("BROOD_REKEY must be lazy, eager or opt-out", NULL);
}
