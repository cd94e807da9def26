/* What must hold. A build with BROOD_CHECKED aborts where it does not. Any other build compiles the
 * conditions and never evaluates them. */
#pragma once

#include <assert.h>

#if defined BROOD_CHECKED || defined __clang_analyzer__
enum { INVARIANTS_ARE_CHECKED = 1 };
#else
enum { INVARIANTS_ARE_CHECKED = 0 };
#endif

#define INVARIANT(condition) (INVARIANTS_ARE_CHECKED ? assert(condition) : (void)0)
