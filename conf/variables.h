/* ${env:NAME} and ${env:NAME:-default} in values. They are replaced after a value has been taken
 * apart, so a variable's text is never read as quotes, separators, a comment or another variable.
 * What each variable held is pinned (pins.h), and every later reading of the same text gets that.
 */
#pragma once

#include "conf/store.h"

/* The size of the reference that `text` begins with, or 0. */
size_t variables_reference_size(const char *text);

/* `text` with its references replaced; or NULL, after adding an error. */
char *variables_expand(struct conf *conf, const struct conf_entry *entry, char *text);

/* The same for each item of a list, in place. The list may be NULL. */
char **variables_expand_all(struct conf *conf, const struct conf_entry *entry, char **list);

/* The size of the variable's name that `text` begins with, or 0. */
size_t variables_name_size(const char *text);
