/* Keeps a locale that a build or a job has set away from brood's own code, where it would change
 * numbers, messages and the letter case of names.
 *
 * A runtime enters before it calls its user's code, and leaves afterwards. From then on the thread
 * is in the "C" locale, whatever setlocale was told. Each call takes a few nanoseconds. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

/* Enters the locale that users' code was last in. */
void locales_enter(void);
void locales_leave(void);

/* The same for an interpreter that writes its numbers with printf: it gets the process's locale
 * with the numbers of "C". Enter again after a call of setlocale. */
void locales_enter_plain(void);
void locales_leave_plain(void);

/* vsnprintf with the numbers of "C", for a function that users' code calls. */
void locales_format(char *text, size_t size, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));
