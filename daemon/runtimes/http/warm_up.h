/* Sends a `warm_up` request of a section to its application, in this process and with no socket. */
#pragma once

#include "conf/conf.h"

/* False after build_fail, which a status of 400 or more also causes. */
bool warm_up_request(const struct conf *conf, const struct conf_plugin *section, const char *url);
