#include "conf/settings.h"

#define KIB (1ULL << 10)
#define MIB (1ULL << 20)
#define GIB (1ULL << 30)

#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})
#define DAEMON(field) #field, offsetof(struct conf, field)
#define TABLE(field) #field, offsetof(struct conf_table, field)
#define PLUGIN(field) #field, offsetof(struct conf_plugin, field)
#define PROGRAM(field) #field, offsetof(struct conf_program, field)
#define POOL(field) #field, offsetof(struct conf_pool, field)

static const struct setting daemon_settings[] = {
    {DAEMON(control), .read = value_socket},
    {DAEMON(metrics), .read = value_listener},
    {DAEMON(environment), .read = value_environment},
    {DAEMON(heap), value_choice, "hardened", CHOICES("hardened", "system")},
    {DAEMON(huge_pages), value_switch, .preset = "yes"},
    {DAEMON(dumpable), value_switch, .preset = "no"},
    {DAEMON(allow_threads), .read = value_columns},
    {DAEMON(reload), value_choice, "overlap", CHOICES("overlap", "replace")},
    {DAEMON(build_timeout), value_duration, "1h", .zero_is_off = true},
    {DAEMON(stop_timeout), value_duration, "60s", .zero_is_off = true},
    {DAEMON(max_request), value_size, "128M", .least = KIB, .most = GIB},
    {DAEMON(max_arguments), value_count, "4000000", .least = 1},
    {DAEMON(max_reply), value_size, "128M", .least = KIB, .most = GIB},
    {DAEMON(max_client_buffer), value_size, "1G", .least = KIB},
    {DAEMON(max_total_buffer), value_size, "4G", .least = KIB},
    {DAEMON(max_spill), value_size, .preset = "1G"},
    {DAEMON(max_total_spill), value_size, .preset = "4G"},
    {DAEMON(max_clients), value_count, "20000", .least = 1},
    {0},
};

static const struct setting table_settings[] = {
    {TABLE(file), .read = value_path},
    {TABLE(command), .read = value_command},
    {TABLE(key), .read = value_text},
    {TABLE(key_format), value_choice, "text", CHOICES("text", "nocase", "hex")},
    {TABLE(range), .read = value_columns},
    {TABLE(columns), .read = value_columns},
    {TABLE(comment), .read = value_text},
    {TABLE(inline_comment), .read = value_text},
    {TABLE(encoding), value_encoding, .preset = "UTF-8"},
    {TABLE(separator), .read = value_separator},
    {TABLE(quotes), value_choice, "auto", CHOICES("auto", VALUE_YES, VALUE_NO)},
    {TABLE(trim), value_switch, .preset = "no"},
    {TABLE(min_rows), value_count, "0", .zero_is_off = true},
    {0},
};

static const struct setting module_settings[] = {
    {"path", offsetof(struct conf_plugin, path), value_path, .required = true},
    {0},
};

static const struct setting lua_settings[] = {
    {"script", offsetof(struct conf_plugin, path), value_path, .required = true},
    {0},
};

static const struct setting python_settings[] = {
    {"script", offsetof(struct conf_plugin, path), .read = value_path},
    {PLUGIN(module), .read = value_text},
    {PLUGIN(wsgi), .read = value_text},
    {PLUGIN(warm_up), .read = value_urls},
    {PLUGIN(interpreter), .read = value_command},
    {0},
};

static const struct setting php_settings[] = {
    {"script", offsetof(struct conf_plugin, path), value_path, .required = true},
    {PLUGIN(warm_up), .read = value_urls},
    {PLUGIN(interpreter), .read = value_command},
    {PLUGIN(ini), .read = value_path},
    {0},
};

static const struct setting program_settings[] = {
    {PROGRAM(command), value_command, .required = true},
    {PROGRAM(arguments), value_switch, .preset = "no"},
    {0},
};

static const struct setting pool_settings[] = {
    {POOL(listen), value_listener, .required = true},
    {POOL(protocol), value_choice, "resp", CHOICES("resp", "http")},
    {POOL(token_file), .read = value_path},
    {POOL(trusted_proxies), value_networks, .preset = "127.0.0.0/8, ::1"},
    {POOL(access_log), .read = value_path},
    {POOL(client_timeout), value_duration, "60s", .zero_is_off = true},
    {POOL(keep_alive), value_duration, "75s", .zero_is_off = true},
    {POOL(application), .read = value_text},
    {POOL(script_name), .read = value_prefix},
    {POOL(listen_group), .read = value_text},
    {POOL(listen_mode), value_mode, .preset = "0660"},
    {"workers", offsetof(struct conf_pool, max_workers), value_unsigned, .least = 1,
     .most = SETTINGS_MAX_WORKERS},
    {POOL(min_workers), value_unsigned, .most = SETTINGS_MAX_WORKERS},
    {POOL(max_workers), value_unsigned, .least = 1, .most = SETTINGS_MAX_WORKERS},
    {POOL(idle_timeout), value_duration, .preset = "60s"},
    {POOL(rekey), value_choice, "lazy", CHOICES("lazy", "eager", "opt-out|off|opt_out|optout")},
    {POOL(max_jobs), value_count, "0", .zero_is_off = true},
    {POOL(timeout), value_duration, "30s", .zero_is_off = true},
    {POOL(start_timeout), value_duration, "5m", .zero_is_off = true},
    {POOL(exit_timeout), value_duration, "10s", .zero_is_off = true},
    {POOL(slow_job), value_duration, "off", .zero_is_off = true},
    {POOL(keep_failed), .read = value_path},
    {POOL(max_memory), value_size, "1G", .least = MIB, .zero_is_off = true},
    {POOL(max_queue), value_count, "10000", .least = 1},
    {POOL(queue_timeout), value_duration, "60s", .zero_is_off = true},
    {POOL(sandbox), value_choice, "no", CHOICES(VALUE_NO, VALUE_YES, "learn")},
    {POOL(sandbox_read), .read = value_paths},
    {POOL(sandbox_scratch), value_switch, .preset = "no"},
    {POOL(sandbox_allow), .read = value_system_calls},
    {POOL(jobs), value_patterns, .preset = "all"},
    {0},
};

#define KIND_OF(kind, type, ...) \
    [SECTION_##                  \
        kind] = {#kind, kind##_settings, __builtin_types_compatible_p(type, struct conf_plugin)},

const struct section_kind SECTION_KINDS[SECTION_COUNT] = {
    [SECTION_DAEMON] = {"daemon", daemon_settings, false},
    [SECTION_POOL] = {"pool", pool_settings, false},
    CONF_RUNTIMES(KIND_OF)};

const char *conf_rekey_name(enum conf_rekey rekey)
{
    return (const char *[]){"lazy", "eager", "opt-out"}[rekey];
}
