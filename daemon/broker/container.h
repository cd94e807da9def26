/* The way from a member back to the struct that holds it. A callback gets the lower layer's struct,
 * and finds its own around that. */
#pragma once

#include <stddef.h>

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
