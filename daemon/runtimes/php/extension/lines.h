/* Sends text to the daemon's log, line by line. That way is open in the sandbox too, and no two
 * workers' lines are mixed. */
#pragma once

#include <brood/module.h>

/* Each line gets the prefix. One that the log would cut is split. */
void lines_log(brood_level level, const char *prefix, const char *text, size_t size);

/* What PHP code prints outside a request. An unfinished line waits for its end, or for a flush. */
void lines_print(const char *text, size_t size);
void lines_flush(void);
