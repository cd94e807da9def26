/* $_SERVER and the other superglobals. */
#pragma once

#include "daemon/runtimes/php/extension/api.h"

#include <brood/application.h>

/* Gives the build an $_SERVER and an $_ENV that have nothing of the way in which PHP was started.
 */
void superglobals_begin_build(void);

/* At the end of the build. What it has put into $_SERVER and $_ENV, as dotenv does, stays there. */
void superglobals_end_build(void);

/* Has PHP make them anew for the request that its SAPI has begun. */
void superglobals_renew(void);

/* Fills a new $_SERVER. `request` is NULL in the build. `script` is the application's file. */
void superglobals_fill_server(zval *server, const struct brood_request *request,
                              const char *script);
