#include "allocator/mappings.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The flags of ordinary memory, and those that mapping it anew keeps or may drop. */
#define PLAIN_FLAGS "rd wr mr mw me ac nr sd hg nh dd"

/* START-END PERMISSIONS OFFSET DEVICE INODE PATH */
static struct mapping parse_heading(const char *line)
{
    char *rest;
    struct mapping mapping = {.start = strtoul(line, &rest, 16)};
    mapping.end = strtoul(rest + 1, &rest, 16);
    mapping.is_plain = strstr(rest, " 00:00 0 ") != NULL;
    return mapping;
}

static void parse_flags(struct mapping *mapping, char *flags)
{
    mapping->is_plain &= strstr(flags, " rd") != NULL;
    mapping->is_read_only = !strstr(flags, " wr");
    mapping->is_undumped = strstr(flags, " dd") != NULL;
    for (const char *flag; (flag = strsep(&flags, " "));)
        mapping->is_plain &= strstr(PLAIN_FLAGS, flag) != NULL;
}

static char *value_of(char *line, const char *field)
{
    return strncmp(line, field, strlen(field)) == 0 ? line + strlen(field) : NULL;
}

/* True if the line is the mapping's last. */
static bool parse_line(struct mapping *mapping, char *line)
{
    char *key = value_of(line, "ProtectionKey:"), *flags = value_of(line, "VmFlags:");
    if (key)
        mapping->is_plain &= strtoul(key, NULL, 10) == 0;
    else if (flags)
        parse_flags(mapping, flags);
    else if (!isupper((unsigned char)line[0]) && strchr(line, '-'))
        *mapping = parse_heading(line);
    return flags != NULL;
}

void heap_mappings_visit(void (*visit)(const struct mapping *mapping, void *context), void *context)
{
    int file = open("/proc/self/smaps", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    struct mapping mapping = {0};
    char text[4096], line[256]; /* only a path is longer, and is cut */
    size_t length = 0;
    for (ssize_t got; (got = read(file, text, sizeof text)) > 0;) {
        for (const char *next = text; next < text + got; next++) {
            if (*next != '\n') {
                line[length] = *next;
                length += length < sizeof line - 1;
                continue;
            }
            line[length] = '\0';
            length = 0;
            if (parse_line(&mapping, line))
                visit(&mapping, context);
        }
    }
    close(file);
}
