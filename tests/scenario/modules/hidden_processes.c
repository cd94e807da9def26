/* A library to preload: open finds nothing under /proc/PID, as under hidepid. */
#include <ctype.h>
#include <errno.h>
#include <linux/fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

int open(const char *path, int flags, mode_t mode);

int open(const char *path, int flags, mode_t mode)
{
    if (strncmp(path, "/proc/", 6) != 0 || !isdigit((unsigned char)path[6]))
        return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
    errno = ENOENT;
    return -1;
}
