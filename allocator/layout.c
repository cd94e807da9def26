#include "allocator/layout.h"

alignas(4096) struct heap heap;

struct thread_heap heap_of_nobody;
THREAD_LOCAL struct thread_heap *heap_self = &heap_of_nobody;
