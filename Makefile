# Everything is written under $(BUILD). README.md lists the targets.
VERSION := 0.1.0
BUILD ?= build
PREFIX ?= /usr/local

BUILD_PACKAGES := gcc g++ libc6-dev pkgconf libev-dev libsystemd-dev libinih-dev \
    libjansson-dev libxxhash-dev liblua5.4-dev libseccomp-dev libpython3-dev valgrind zlib1g-dev
LIBRARIES := libsystemd inih jansson lua5.4 libseccomp

CFLAGS ?= -O2 -g -fstack-protector-strong -D_FORTIFY_SOURCE=2
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla \
    $(WERROR)
LANGUAGE = -std=gnu17 -D_GNU_SOURCE -DBROOD_VERSION='"$(VERSION)"' -I. -Idaemon/include \
    $(LLHTTP_INCLUDE) \
    $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I $(LIBRARIES)))
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZE) -MMD -MP
# What ipc/resp_write.c takes from C++ stays private, since an interpreter may bring a newer library.
TO_CHARS := -l:libstdc++.a -Wl,--exclude-libs,libstdc++.a -lm
LIBS = $(shell pkg-config --libs $(LIBRARIES)) -lev $(TO_CHARS)
# Binding at load time spares every new worker the lookups, and the pages that they would copy.
LINK = $(CFLAGS) $(SANITIZE) $(LDFLAGS) -Wl,-z,relro,-z,now,--as-needed
SUBMAKE = $(MAKE) --no-print-directory -j$(shell nproc)

.PHONY: all clean demo packages
all: $(BUILD)/brood

# Defines HEAP_SOURCES (the heap) and MALLOC_SOURCES (what makes it a program's malloc).
include allocator/rules.mk

SOURCES := $(HEAP_SOURCES) $(wildcard conf/*.c ipc/*.c daemon/*/*.c daemon/*/*/*.c)
MASTER_SOURCES := $(filter-out daemon/broker/% daemon/cli/%,$(SOURCES))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

$(BUILD)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

# These may go into the master's library, which exports only what its public headers declare.
$(addprefix $(BUILD)/obj/,conf/%.o ipc/%.o daemon/%.o): LANGUAGE += -fPIC -fno-plt -fvisibility=hidden \
    -fdata-sections

include daemon/broker/llhttp.mk

# Each program takes only the objects that it uses.
$(BUILD)/libbrood.a: $(call objects,$(SOURCES)) $(LLHTTP_OBJECTS)
	rm -f $@ && $(AR) rcs $@ $^

# The build has the layout of an installation, in which brood finds its files from its own path.
FILES := $(BUILD)/lib/brood

$(BUILD)/brood: $(BUILD)/bin/brood | $(addprefix $(FILES)/,brood-host brood-gunzip libbroodmaster.so)
	ln -sf bin/brood $@

$(BUILD)/bin/brood: $(call objects,daemon/main.c $(MALLOC_SOURCES)) $(BUILD)/libbrood.a
	@mkdir -p $(@D)
	$(CC) $(LINK) -o $@ $^ $(LIBS)

$(FILES)/brood-host: $(call objects,daemon/host.c daemon/master/keeper.c daemon/util/process.c \
    ipc/buffer.c)
	@mkdir -p $(@D)
	$(CC) $(LINK) -o $@ $^

$(FILES)/brood-gunzip: $(call objects,daemon/gunzip.c)
	@mkdir -p $(@D)
	$(CC) $(LINK) -o $@ $^ -lz

# A new worker takes a fault for each 64 KiB of code that it runs and each page of variables that it
# writes. So the code of every worker comes first, and small variables lie apart from large buffers.
EVERY_WORKER := $(MALLOC_SOURCES) $(HEAP_SOURCES) \
    $(patsubst %,ipc/%.c,buffer channel frame message resp_request resp_write rights) \
    $(patsubst %,daemon/%.c,crash/report crash/sampler master/fork_server master/forking \
    master/renewal runtimes/build runtimes/interpreter runtimes/job runtimes/module/module \
    util/lineage util/signals worker/loop worker/retire worker/scratch worker/worker)

# An interpreter may bring a newer libgcc than the system's, which must not be loaded ahead of it.
$(FILES)/libbroodmaster.so: $(call objects,$(EVERY_WORKER) $(MASTER_SOURCES))
	@mkdir -p $(@D)
	$(CC) $(LINK) -shared -static-libgcc -Wl,-z,defs,-z,initfirst,-z,nodelete \
	    -Wl,--sort-section=alignment -o $@ $^ $(LIBS)

include daemon/runtimes/python/rules.mk
include daemon/runtimes/php/rules.mk

packages:
	@.ci/need $(BUILD_PACKAGES)

demo:
	@.ci/need $(BUILD_PACKAGES) ieee-data unicode-data redis-tools python3
	@echo "Building brood under $(BUILD)/"
	@$(SUBMAKE) -s $(BUILD)/brood
	@PATH='$(abspath $(BUILD))':$$PATH examples/demo/run

clean:
	rm -rf $(BUILD)

include systemd/rules.mk
include tests/rules.mk
include tests/bench/rules.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
