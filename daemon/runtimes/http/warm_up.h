/* Sends a section's `warm_up` requests to its application, in this process and with no socket. */
#pragma once

#include "conf/conf.h"

/* False after build_fail, which a status of 400 or more also causes. */
bool warm_up_run(const struct conf *conf, const struct conf_plugin *section);
