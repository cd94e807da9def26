/* A library that is opened with RTLD_DEEPBIND, as PHP opens its extensions, looks for `free` in
 * libc before it looks in the program. It would mix two heaps. */
#pragma once

/* Makes the allocation functions in glibc's table of symbols name the program's, if those are this
 * heap's. dlopen is left alone, so the flag, RUNPATH and $ORIGIN all keep their meaning. Call it
 * before there is a second thread. */
void heap_redirect_libc(void);
