#include "daemon/runtimes/code_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int code_file_create(const char *name, size_t size)
{
    /* A write past the limit would raise SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
        errno = EFBIG;
        return -1;
    }
    return memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
}

bool code_file_take_over(int file, off_t offset, char *start, size_t size, int protection,
                         int flags)
{
    for (size_t done = 0; done < size;) {
        /* A sanitizer's pwrite would refuse to read the guard zones between variables. */
        ssize_t written =
            syscall(SYS_pwrite64, file, start + done, size - done, offset + (off_t)done);
        if (written < 0)
            return false;
        done += (size_t)written;
    }
    return mmap(start, size, protection, MAP_PRIVATE | MAP_FIXED | flags, file, offset) !=
           MAP_FAILED;
}

bool code_file_seal(int file)
{
    return fcntl(file, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
}

bool code_file_is_only_thread(void)
{
    /* The folder has a link for each thread, and two more. */
    struct stat tasks;
    return stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 3;
}
