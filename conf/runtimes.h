/* The one table of runtimes, in the order in which the master builds them.
 *
 * A line gives the kind of section, the struct that holds one, and the array and the count that
 * struct conf has for them. For each kind, settings.c has KIND_settings, and the daemon has a
 * folder with KIND_build_all, which also adds the runtime's hooks. */
#pragma once

#define CONF_RUNTIMES(RUNTIME)                                 \
    RUNTIME(table, struct conf_table, tables, table_count)     \
    RUNTIME(module, struct conf_plugin, modules, module_count) \
    RUNTIME(lua, struct conf_plugin, scripts, script_count)    \
    RUNTIME(python, struct conf_plugin, pythons, python_count) \
    RUNTIME(php, struct conf_plugin, phps, php_count)          \
    RUNTIME(program, struct conf_program, programs, program_count)
