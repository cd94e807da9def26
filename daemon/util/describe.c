#include "daemon/util/describe.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

static const char *describe_signal(int number)
{
    if (number == SIGKILL)
        return "signal 9, which the kernel also sends when memory runs out";
    return number == SIGSYS ? "a system call that a sandbox forbids" : sigdescr_np(number);
}

struct description describe_end(int status)
{
    struct description words;
    int number = WTERMSIG(status);
    if (WIFEXITED(status))
        snprintf(words.text, sizeof words.text, "exited with status %d", WEXITSTATUS(status));
    else if (sigabbrev_np(number))
        snprintf(words.text, sizeof words.text, "was killed by SIG%s (%s)", sigabbrev_np(number),
                 describe_signal(number));
    else
        snprintf(words.text, sizeof words.text, "was killed by signal %d", number);
    return words;
}

void describe_errors(char *text, size_t size)
{
    size_t start = 0;
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)text[i] < ' ')
            text[i] = ' ';
    while (size && text[size - 1] == ' ')
        size--;
    while (start < size && (text[start] == ' ' || (text[start] & 0xc0) == 0x80))
        start++;
    memmove(text, text + start, size - start);
    text[size - start] = '\0';
}

struct description describe_bytes(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    struct description words;
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024 && unit < 4; unit++)
        amount /= 1024;
    snprintf(words.text, sizeof words.text, "%.*f %s", unit > 1, amount, units[unit]);
    return words;
}
