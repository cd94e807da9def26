/* Takes all that the build has left out of reference counting and out of the collector's reach, so
 * that reading it writes nothing.
 *
 * Strings become interned, and arrays immutable, as those are that OPcache shares; PHP copies them
 * before a write. An array that holds an object, a resource or a reference stays counted, and so
 * does an object, but their contents are walked. No object of the build is ever destroyed. */
#pragma once

/* Once, at the freeze. */
void walk_all(void);
