/* Where the links on a configuration's paths led when it was read. A daemon that reads the same
 * text again, to rebuild after a master's death, must find the same release, though a link such as
 * "current" may since have been moved on to the next.
 *
 * conf->pins is a list of pairs of strings, each with its NUL: a path, and what it then resolved
 * to; or "$" and a variable's name, and then "=" and its value, or nothing if it was unset. */
#pragma once

#include "conf/conf.h"

/* Appends bytes that are in the form of that list. */
void pins_copy(struct conf *conf, const char *pins, size_t size);

/* Pins an absolute path and its folder, or follows the pins that they have. The result differs from
 * `path` only where a link has moved. A file that has been deleted since gives way to its successor
 * in the same folder, as one that has been overwritten does. */
char *pins_follow(struct conf *conf, char *path);

/* Pins a variable of the environment, or follows its pin. NULL if it is unset. */
const char *pins_variable(struct conf *conf, const char *name);
