/* A cause is text from any library or language, so an option is matched by the words that its
 * failures have. Whether it is in force is asked of the kernel, since a drop-in may have changed
 * it. */
#include "conf/confinement.h"

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* A longer cause is cut, so that the hints fit into a line of the log. */
enum { LONGEST_CAUSE = 1400, LONGEST_TEXT = 2000 };

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Whether systemd has mounted a folder of its own, whose name has `source`, over `place`. */
static bool is_covered(const char *place, const char *source)
{
    FILE *mounts = fopen("/proc/self/mountinfo", "re");
    if (!mounts)
        return false;
    bool found = false;
    for (char root[PATH_MAX], point[PATH_MAX];
         !found && fscanf(mounts, "%*s %*s %*s %4095s %4095s%*[^\n]", root, point) == 2;)
        found = strcmp(point, place) == 0 && strstr(root, source);
    fclose(mounts);
    return found;
}

static bool hides_homes(void)
{
    return is_covered("/home", "/systemd/inaccessible/");
}

static bool has_own_tmp(void)
{
    return is_covered("/tmp", "/systemd-private-");
}

static bool forbids_writing(void)
{
    struct statvfs system;
    return statvfs("/usr", &system) == 0 && (system.f_flag & ST_RDONLY);
}

/* Only root may look at another user's namespaces, but each has files of its own here. */
static bool has_own_network(void)
{
    struct stat own, systemds;
    return stat("/proc/self/net/dev", &own) == 0 && stat("/proc/1/net/dev", &systemds) == 0 &&
           own.st_ino != systemds.st_ino;
}

static bool forbids_internet(void)
{
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return errno == EAFNOSUPPORT;
    close(fd);
    return false;
}

static bool forbids_new_code(void)
{
    void *page = mmap(NULL, 1, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return errno != ENOMEM;
    munmap(page, 1);
    return false;
}

static bool has_phrase(const char *cause, const char *const *phrases)
{
    while (*phrases && !strcasestr(cause, *phrases))
        phrases++;
    return *phrases;
}

/* Whether the cause has a path that breaks off in one of the folders, even by way of a link, as a
 * virtual environment's Python may. glibc's realpath leaves the part that it could not reach. */
static bool has_lost_path(const char *cause, const char *const *folders)
{
    static const char ends[] = " \t\n'\"`:,()";
    for (size_t size; *(cause += strspn(cause, ends)); cause += size) {
        char word[PATH_MAX], reached[PATH_MAX] = "";
        size = strcspn(cause, ends);
        snprintf(word, sizeof word, "%.*s", (int)size, cause);
        if (!strchr(word, '/') || realpath(word, reached))
            continue;
        for (const char *const *folder = folders; *folder; folder++)
            if (strncmp(reached, *folder, strlen(*folder)) == 0)
                return true;
    }
    return false;
}

static const char *const offline[] = {"Address family not supported",
                                      "Network is unreachable",
                                      "Connection refused",
                                      "Cannot assign requested address",
                                      "name resolution",
                                      "Name or service not known",
                                      NULL};

static const struct option {
    const char *effect;
    bool (*is_in_force)(void);
    bool (*matches)(const char *cause, const char *const *signs);
    const char *const *signs;
} options[] = {
    {"ProtectHome= hides the home folders", hides_homes, has_lost_path,
     WORDS("/home/", "/root/", "/run/user/")},
    {"PrivateTmp= hides the machine's /tmp and /var/tmp", has_own_tmp, has_lost_path,
     WORDS("/tmp/", "/var/tmp/")},
    {"ProtectSystem= forbids writing files", forbids_writing, has_phrase,
     WORDS("Read-only file system", "readonly database", "unable to open database file")},
    {"PrivateNetwork= hides the network", has_own_network, has_phrase, offline},
    {"RestrictAddressFamilies= forbids Internet sockets", forbids_internet, has_phrase, offline},
    {"MemoryDenyWriteExecute= forbids making code in memory", forbids_new_code, has_phrase,
     WORDS("Operation not permitted", "executable memory", "execute memory", "executable stack",
           "JIT")},
};

const char *confinement_explain(const char *cause)
{
    static char text[LONGEST_TEXT];
    if (!getenv("INVOCATION_ID"))
        return cause;
    size_t bare = (size_t)snprintf(text, sizeof text, "%.*s", LONGEST_CAUSE, cause), size = bare;
    for (size_t i = 0; i < sizeof options / sizeof *options; i++)
        if (options[i].matches(cause, options[i].signs) && options[i].is_in_force())
            size += (size_t)snprintf(text + size, sizeof text - size, "%s%s",
                                     size == bare ? "; the systemd unit's " : ", and its ",
                                     options[i].effect);
    if (size == bare)
        return cause;
    snprintf(text + size, sizeof text - size,
             ". If that is the cause, see the drop-in application.conf in brood(1)");
    return text;
}
