MALLOC_SOURCES :=
HEAP_SOURCES := $(filter-out $(MALLOC_SOURCES),$(wildcard allocator/*.c))
