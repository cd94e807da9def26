/* Restarts those of PHP's extensions that keep something of a request: filter, zlib and session.
 * The others must keep what the boot has set. */
#pragma once

/* At the end of an application's build. */
void modules_end_build(void);

/* Steps for engine_run. The second writes the session. */
void modules_begin_request(void *unused);
void modules_end_request(void *unused);
