/* PHP's memory_limit and memory_get_usage, which PHP has only on its own allocator.
 *
 * The build has no limit. In a worker, the limit is on what PHP has allocated since the fork. */
#pragma once

/* Before any script runs. */
void memory_start_counting(void);

/* At the freeze. */
void memory_start_limiting(void);
