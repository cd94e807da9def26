/* Takes an ini file apart into sections and entries, knowing nothing of what they mean. */
#pragma once

#include "conf/store.h"

/* Fills conf->store->sections from conf->text. Returns false if that is not text at all. */
bool syntax_read(struct conf *conf);

/* Each reads an entry's value without its quotes and comment, or adds an error and returns NULL.
 * Items and words end at any of `separators`. Words are quoted as in a shell, and still have their
 * references to variables, which the other two replace. */
char *syntax_text(struct conf *conf, const struct conf_entry *entry);
char **syntax_list(struct conf *conf, const struct conf_entry *entry, const char *separators);
char **syntax_words(struct conf *conf, const struct conf_entry *entry, const char *separators);
