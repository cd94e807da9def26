BENCH_PACKAGES += time lua5.4 libedit2 musl-tools libjemalloc2 libtcmalloc-minimal4 libmimalloc2.0 \
    libclang-rt-14-dev nodejs default-jdk-headless ruby $(PHP_LIBRARIES)
BENCH_PROGRAMS += $(BUILD)/libbroodmalloc.so $(BUILD)/unpacked/php8.2-cli \
    $(addprefix $(BENCH)/malloc/,workloads workloads-musl resting garbage.so shallow.so \
    bitmap/libbroodmalloc.so)

$(BENCH)/malloc/workloads-musl: override CC = musl-gcc
$(BENCH)/malloc/workloads $(BENCH)/malloc/workloads-musl: tests/bench/malloc/workloads.c
$(BENCH)/malloc/resting: tests/bench/malloc/resting.c
$(addprefix $(BENCH)/malloc/,workloads workloads-musl resting):
	@mkdir -p $(@D)
	$(CC) -std=gnu17 -D_GNU_SOURCE -I. $(WARNINGS) -O2 -fno-builtin -pthread -o $@ $<

$(BENCH)/malloc/%.so: tests/bench/malloc/%.c daemon/include/brood/module.h
	@mkdir -p $(@D)
	$(COMPILE) -fno-builtin -shared -fPIC -o $@ $<

$(BENCH)/malloc/bitmap/libbroodmalloc.so: $(wildcard allocator/* tests/bench/malloc/bitmap/*/*)
	@$(MAKE) --no-print-directory $@ BUILD=$(@D) HEAP_VARIANT=-Itests/bench/malloc/bitmap

# The heap of 0.1.0, where the history has it.
RELEASED_COMMIT := f717221
BENCH_PROGRAMS += $(if $(shell git rev-parse -q --verify '$(RELEASED_COMMIT)^{commit}' 2>/dev/null), \
    $(BENCH)/malloc/released/build/libbroodmalloc.so)
$(BENCH)/malloc/released/build/libbroodmalloc.so:
	@mkdir -p $(@D)
	git archive $(RELEASED_COMMIT) | tar -x -C $(@D)/..
	@$(MAKE) --no-print-directory -C $(@D)/.. BUILD=build build/libbroodmalloc.so
