# Everything is written under $(BUILD). README.md lists the targets.
VERSION := 0.1.0
BUILD ?= build
PREFIX ?= /usr/local

BUILD_PACKAGES := gcc libc6-dev pkgconf libev-dev libsystemd-dev libinih-dev libcsv-dev \
    libjansson-dev libxxhash-dev liblua5.4-dev libseccomp-dev
LIBRARIES := inih jansson lua5.4 libseccomp

CFLAGS ?= -O2 -g -fstack-protector-strong -D_FORTIFY_SOURCE=2
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla \
    $(WERROR)
LANGUAGE = -std=gnu17 -D_GNU_SOURCE -DBROOD_VERSION='"$(VERSION)"' -I. -Idaemon/include \
    $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I $(LIBRARIES)))
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZE) -MMD -MP
LIBS = $(shell pkg-config --libs $(LIBRARIES)) -lev -lcsv -lm
# Binding at load time spares every new worker the lookups, and the pages that they would copy.
LINK = $(CFLAGS) $(SANITIZE) $(LDFLAGS) -Wl,-z,relro,-z,now,--as-needed
SUBMAKE = $(MAKE) --no-print-directory -j$(shell nproc)

.PHONY: all clean demo packages
all: $(BUILD)/brood

# Defines HEAP_SOURCES (the heap) and MALLOC_SOURCES (what makes it a program's malloc).
include allocator/rules.mk

SOURCES := $(HEAP_SOURCES) $(filter-out daemon/main.c, \
    $(wildcard conf/*.c ipc/*.c daemon/*.c daemon/*/*.c daemon/runtimes/*/*.c))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

# For unit tests and fuzzers, which take only the objects that they use.
$(BUILD)/libbrood.a: $(call objects,$(SOURCES))
	rm -f $@ && $(AR) rcs $@ $^

# Modules find the brood_ functions in the executable.
$(BUILD)/brood: $(call objects,daemon/main.c $(SOURCES) $(MALLOC_SOURCES))
	$(CC) $(LINK) '-Wl,--export-dynamic-symbol=brood_*' -o $@ $^ $(LIBS)

packages:
	@.ci/need $(BUILD_PACKAGES)

demo:
	@.ci/need $(BUILD_PACKAGES) ieee-data unicode-data redis-tools
	@echo "Building brood under $(BUILD)/"
	@$(SUBMAKE) -s $(BUILD)/brood
	@PATH='$(abspath $(BUILD))':$$PATH examples/demo/run

clean:
	rm -rf $(BUILD)

include systemd/rules.mk
include tests/rules.mk
include tests/bench/rules.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
