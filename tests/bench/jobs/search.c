/* Counts a marker in a file: as the job `search`, or as a program that takes the file's path. */
#include <brood/module.h>

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char MARKER[] = "<the marker>";

static long count_markers(const char *bytes, size_t size)
{
    long count = 0;
    for (const char *at = bytes, *end = bytes + size;
         (at = memmem(at, (size_t)(end - at), MARKER, sizeof MARKER - 1)); at++)
        count++;
    return count;
}

#ifdef AS_PROGRAM
int main(int argc, char **argv)
{
    int fd = argc == 2 ? open(argv[1], O_RDONLY) : -1;
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    const char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    return bytes == MAP_FAILED || printf("%s\t%ld\n", argv[1], count_markers(bytes, size)) < 0;
}
#else
static void search(brood_job *job, void *context)
{
    (void)context;
    brood_str content = brood_arg(job, 0);
    brood_reply_int(job, count_markers(content.ptr, content.len));
}

int brood_module_build(brood_module *module)
{
    brood_register(module, "search", search, NULL);
    return 0;
}
#endif
