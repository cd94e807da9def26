/* PHP's stack as text, for the log of a job that crashes, is slow or is killed. */
#pragma once

/* A brood_interpreter's `dump_stack`. It allocates nothing. */
void stack_dump(void);
