INTERFACE_SOURCES := $(wildcard allocator/interface*.c)
HEAP_SOURCES := $(filter-out $(INTERFACE_SOURCES) allocator/preload.c,$(wildcard allocator/*.c))
# AddressSanitizer brings its own malloc.
MALLOC_SOURCES := $(if $(findstring address,$(SANITIZE)),,$(INTERFACE_SOURCES))
PRELOAD_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard allocator/*.c))

all: $(BUILD)/libbroodmalloc.so

# The allocator needs no library but libc, and the compiler must not rewrite it into calls to itself.
$(BUILD)/obj/allocator/%.o: LANGUAGE = -std=gnu17 -D_GNU_SOURCE $(HEAP_VARIANT) -I. -fPIC \
    -fvisibility=hidden -fno-builtin-malloc -fno-builtin-calloc -fno-builtin-free -fno-tree-slp-vectorize \
    -falign-functions=64

# initfirst puts the fork handlers ahead of those of every other library.
$(BUILD)/libbroodmalloc.so: $(PRELOAD_OBJECTS)
	$(CC) $(LINK) -shared -Wl,-soname,$(@F),-z,initfirst,-z,nodelete -o $@ $^

# The linker exports the rest of the interface unasked, because libc defines it too.
$(BUILD)/bin/brood: LINK += '-Wl,--export-dynamic-symbol=free_*sized,--export-dynamic-symbol=_Z[nd]*'
