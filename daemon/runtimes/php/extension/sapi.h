/* brood as a SAPI: the callbacks through which PHP's own web layer reads a request and writes its
 * response. Outside a request, what PHP prints goes to the log. */
#pragma once

#include "daemon/runtimes/php/extension/api.h"

#include <brood/application.h>

/* Takes the place of the `php` command's SAPI, before any script runs. */
void sapi_take_over(void);

/* Starts PHP's output and header layers anew, for a request to the application in `script`. */
void sapi_begin(brood_exchange *exchange, const char *script);

/* Whether the script has declared its response whole, with fastcgi_finish_request. */
bool sapi_is_finished(void);

/* Sends the headers if nothing else has, and deletes the uploads that are left. */
void sapi_end(void);

API_FUNCTION(sapi_request_headers);
API_FUNCTION(sapi_finish_request);
