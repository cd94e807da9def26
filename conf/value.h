/* The types that a setting may have. */
#pragma once

#include "conf/store.h"

#define VALUE_YES "yes|true|on|1"
#define VALUE_NO "no|false|off|0"

struct setting;

/* A line of the file, and the setting that it gives a value. */
struct value_source {
    struct conf *conf;
    const struct setting *setting;
    const struct conf_entry *entry;
};

/* Reads the value into `field`, or adds an error and returns false. */
typedef bool value_reader(const struct value_source *source, void *field);

struct setting {
    const char *key;
    size_t offset; /* of its field, in the struct of its section */
    value_reader *read;
    const char *preset;   /* the default, as a user would write it */
    uint64_t least, most; /* of a number or size; `most` 0 is no bound */
    bool zero_is_off;     /* 0 and "off" are allowed, whatever `least` says */
    bool required;
    const char *const *choices; /* in the order of the enum; "|" separates spellings */
};

/* The comments name the type of the field that each one fills. */
value_reader value_text, value_path, value_socket, value_encoding; /* char * */
value_reader value_columns, value_patterns, value_command;         /* char ** */
value_reader value_networks;                                       /* struct conf_networks */
value_reader value_prefix, value_listener;                         /* char * */
value_reader value_urls, value_paths, value_system_calls;          /* char ** */
value_reader value_environment;                                    /* char ** */
value_reader value_count, value_size;                              /* uint64_t */
value_reader value_unsigned, value_mode, value_choice;             /* unsigned, or an enum */
value_reader value_duration;                                       /* double */
value_reader value_switch;                                         /* bool */
value_reader value_separator;                                      /* char */
