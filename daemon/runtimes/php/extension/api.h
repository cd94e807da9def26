/* PHP's own interface, which every file of the extension includes first. */
#pragma once

/* The extension hides its symbols, but must see PHP's. */
#pragma GCC visibility push(default)
#include <php.h>

#include <SAPI.h>
#include <ext/standard/basic_functions.h>
#include <zend_closures.h>
#include <zend_exceptions.h>
#include <zend_interfaces.h>
#pragma GCC visibility pop

#include <brood/host.h>

/* PHP replaces these with its own, which know other formats. */
#undef snprintf
#undef vsnprintf
#undef asprintf

#if PHP_VERSION_ID < 80200 || defined(ZTS)
#error "brood needs PHP 8.2 or later, in a build that is not thread-safe"
#endif

/* Defines a function that PHP code calls. It need not use both of PHP's parameters. */
#define API_FUNCTION(name)                                                           \
    void ZEND_FASTCALL name(__attribute__((unused)) zend_execute_data *execute_data, \
                            __attribute__((unused)) zval *return_value)
