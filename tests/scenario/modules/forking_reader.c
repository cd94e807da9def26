/* A job whose argument is read by a process that it forks, once the worker has had its next job. */
#include <brood/module.h>

#include <stdio.h>
#include <unistd.h>

/* BYTES: the child waits for the file `gate`, and then writes the bytes to the file `copy`. */
static void job_copy_later(brood_job *job, void *context)
{
    (void)context;
    brood_str bytes = brood_arg(job, 0);
    if (fork() != 0) {
        brood_reply_status(job, "OK");
        return;
    }
    while (access("gate", F_OK) != 0)
        usleep(1000);
    FILE *file = fopen("draft", "we");
    _exit(!file || fwrite(bytes.ptr, 1, bytes.len, file) != bytes.len || fclose(file) != 0 ||
          rename("draft", "copy") != 0);
}

int brood_module_build(brood_module *module)
{
    brood_register(module, "copy_later", job_copy_later, NULL);
    return 0;
}
