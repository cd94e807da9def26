/* Tells a worker's own objects and resources from the build's, and ends only its own. PHP's
 * shutdown would visit every object, and run the build's destructors once in each worker. */
#pragma once

/* At the freeze: all that exists now is the build's. */
void ownership_draw_line(void);

/* These two are steps for engine_run. The first runs the destructors of the objects that are left.
 * The second closes resources and frees what internal classes hold, after which no PHP code may
 * run.
 */
void ownership_destruct(void *unused);
void ownership_release(void *unused);
