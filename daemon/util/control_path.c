#include "daemon/util/control_path.h"

#include "ipc/unix_socket.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Adds the name of the path that is real up to `rest`, and as written from there on. */
static void add_name(struct control_names *names, const char *real, const char *rest)
{
    char path[3 * PATH_MAX];
    size_t size = (size_t)snprintf(path, sizeof path, "%s", strcmp(real, "/") ? real : "");
    for (size_t length; *rest; rest += length) {
        length = (size_t)(strchrnul(rest + 1, '/') - rest);
        if (strncmp(rest, "/.", length) != 0) {
            memcpy(path + size, rest, length);
            size += length;
        }
    }
    uint64_t name = XXH64(path, size, 0);
    if (names->count && names->list[names->count - 1] == name)
        return;
    names->count += names->count < CONTROL_PATH_MAX_NAMES;
    names->list[names->count - 1] = name;
}

struct control_names control_path_names(const char *ini_path, const char *folder)
{
    char whole[2 * PATH_MAX], real[PATH_MAX];
    if (*ini_path == '/')
        folder = "";
    snprintf(whole, sizeof whole, "%s/%s", folder ?: getcwd(real, sizeof real) ?: "", ini_path);
    struct control_names names = {0};
    add_name(&names, "/", whole);
    for (char *rest = whole; *rest;) {
        rest = strchrnul(rest + 1, '/');
        char separator = *rest;
        *rest = '\0';
        bool exists = realpath(whole, real);
        *rest = separator;
        if (exists)
            add_name(&names, real, rest);
    }
    return names;
}

/* No variable of the environment takes part: a shell, cron and a service each have their own. */
bool control_path_in_folder(uint64_t name, struct control_path *path)
{
    struct stat folder;
    size_t size = (size_t)snprintf(path->text, sizeof path->text, "/tmp/brood-%u", geteuid());
    if ((mkdir(path->text, 0700) < 0 && errno != EEXIST) || lstat(path->text, &folder) < 0)
        return false;
    if (!S_ISDIR(folder.st_mode) || folder.st_uid != geteuid() || (folder.st_mode & 077)) {
        errno = EACCES;
        return false;
    }
    snprintf(path->text + size, sizeof path->text - size, "/%016" PRIx64 ".sock", name);
    return true;
}

/* Containers may share a network namespace, and mean different files by one path. */
static struct control_path abstract_prefix(uint64_t name)
{
    struct stat root = {0};
    stat("/", &root);
    uint64_t identity[] = {name, root.st_dev, root.st_ino};
    struct control_path prefix;
    snprintf(prefix.text, sizeof prefix.text, "brood/%016" PRIx64 "/",
             (uint64_t)XXH64(identity, sizeof identity, 0));
    return prefix;
}

int control_path_listen(uint64_t name)
{
    uint64_t random;
    if (getrandom(&random, sizeof random, 0) < 0)
        return -1;
    struct control_path address = abstract_prefix(name);
    size_t size = strlen(address.text);
    snprintf(address.text + size, sizeof address.text - size, "%016" PRIx64, random);
    return unix_socket_listen_abstract(address.text);
}

int control_path_connect(uint64_t name, bool (*is_trusted)(uid_t user, void *context),
                         void *context)
{
    struct control_path path;
    int fd = control_path_in_folder(name, &path) ? unix_socket_connect(path.text) : -1;
    FILE *sockets = fd < 0 ? fopen("/proc/net/unix", "re") : NULL;
    if (!sockets)
        return fd;
    struct control_path prefix = abstract_prefix(name);
    for (char line[256]; fd < 0 && fgets(line, sizeof line, sockets);) {
        line[strcspn(line, "\n")] = '\0';
        const char *address = strstr(line, prefix.text);
        fd = address ? unix_socket_connect_abstract(address) : -1;
        if (fd >= 0 && !is_trusted(unix_socket_peer_user(fd), context)) {
            close(fd);
            fd = -1;
        }
    }
    fclose(sockets);
    return fd;
}
