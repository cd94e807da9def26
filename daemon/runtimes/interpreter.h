/* The master's side of the interpreter that hosts it, if one does. */
#pragma once

#include "conf/conf.h"

#include <brood/host.h>

/* False after build_fail. */
bool interpreter_adopt(const struct brood_interpreter *interpreter);

bool interpreter_is_present(void);

/* Whether the interpreter has said that workers copy what they read of the dataset. */
bool interpreter_reading_copies(void);

/* Builds the sections of the interpreter's language, which are of this `kind`. */
bool interpreter_build(const struct conf *conf, const char *kind,
                       const struct conf_plugin *sections, size_t count);

/* In a new worker, before its start hooks. */
void interpreter_join_pool(const struct conf_pool *pool);

/* Replaces `name` if the interpreter knows the thread. */
enum brood_thread interpreter_name_thread(pid_t thread, char *name, size_t size);
