/* Restarts those of PHP's extensions that keep something of a request: filter, zlib and session.
 * The others must keep what the boot has set. */
#pragma once

/* At the end of an application's build. */
void modules_end_build(void);

/* These two are steps for engine_run. modules_end_request also writes the session. */
void modules_begin_request(void *unused);
void modules_end_request(void *unused);
