#include "daemon/broker/workers/mappings.h"

#include "daemon/util/process.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* One mapping's lines, with a NUL behind them. */
struct mapping {
    const char *text;
    uint64_t inode;
    bool is_shared_memory;
};

static bool is_memory(const char *name)
{
    static const char *const starts[] = {"/dev/zero", "/dev/shm/", "/memfd:", "/SYSV",
                                         "[anon_shmem"};
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (strncmp(name, starts[i], strlen(starts[i])) == 0)
            return strcmp(name, "/memfd:brood-channel") != 0;
    return false;
}

/* Takes the mapping at *cursor, and moves past it. The lines after its first begin with a capital.
 */
static bool next_mapping(char **cursor, struct mapping *mapping)
{
    char *start = *cursor, *end = strchr(start, '\n');
    while (end && end[1] >= 'A' && end[1] <= 'Z')
        end = strchr(end + 1, '\n');
    if (!end)
        return false;
    *end = '\0';
    *cursor = end + 1;
    char access[5] = "", name[32] = "";
    *mapping = (struct mapping){.text = start};
    sscanf(start, "%*s %4s %*s %*s %" SCNu64 "%*[ ]%31[^ \n]", access, &mapping->inode, name);
    mapping->is_shared_memory = access[1] == 'w' && access[3] == 's' && is_memory(name);
    return true;
}

bool mappings_list_shared_memory(int maps, struct buffer *inodes)
{
    struct buffer text = {0};
    struct mapping mapping;
    bool is_good = process_read_all(maps, &text);
    for (char *cursor = text.data; is_good && next_mapping(&cursor, &mapping);)
        if (mapping.is_shared_memory)
            is_good = buffer_try_append(inodes, &mapping.inode, sizeof mapping.inode);
    buffer_free(&text);
    return is_good;
}

static bool is_listed(const struct buffer *inodes, uint64_t inode)
{
    for (size_t at = 0; at < buffer_size(inodes); at += sizeof inode)
        if (memcmp(buffer_bytes(inodes) + at, &inode, sizeof inode) == 0)
            return true;
    return false;
}

static double bytes_in(const struct mapping *mapping, const char *field)
{
    return (double)(process_find_number(mapping->text, field) << 10);
}

static void add_anonymous(const struct mapping *mapping, unsigned forks, struct mappings *sum)
{
    double anonymous = bytes_in(mapping, "Anonymous:"), swap = bytes_in(mapping, "Swap:");
    double own = bytes_in(mapping, "Private_Clean:") + bytes_in(mapping, "Private_Dirty:");
    double shared = bytes_in(mapping, "Rss:") - own;
    sum->anonymous += (uint64_t)(anonymous + swap);
    sum->anonymous_shared += (uint64_t)(fmin(anonymous, shared) + swap);

    /* Pss has each page divided by the number of its holders, which gives their mean number. The
     * master and the other workers are among them, but only the forks are counted elsewhere. */
    double holders = shared / fmax(1, bytes_in(mapping, "Pss:") - own);
    double swap_holders = swap / fmax(1, bytes_in(mapping, "SwapPss:"));
    sum->repeated_in_forks +=
        (uint64_t)(fmax(0, anonymous - own) * fmin(forks, fmax(0, holders - 1)) +
                   swap * fmin(forks, fmax(0, swap_holders - 1)));
}

bool mappings_add_up(int smaps, const struct buffer *inodes, unsigned forks, struct mappings *sum)
{
    struct buffer text = {0};
    struct mapping mapping;
    *sum = (struct mappings){0};
    bool is_read = process_read_all(smaps, &text);
    for (char *cursor = text.data; is_read && next_mapping(&cursor, &mapping);) {
        if (mapping.is_shared_memory && !is_listed(inodes, mapping.inode)) {
            sum->shared_memory +=
                (uint64_t)(bytes_in(&mapping, "Rss:") + bytes_in(&mapping, "Swap:"));
            sum->shared_memory_size += (uint64_t)bytes_in(&mapping, "Size:");
        } else if (bytes_in(&mapping, "Anonymous:") ||
                   (!mapping.inode && bytes_in(&mapping, "Swap:"))) {
            add_anonymous(&mapping, forks, sum);
        }
    }
    buffer_free(&text);
    return is_read || errno == ESRCH;
}
