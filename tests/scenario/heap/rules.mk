# The programs behind test_heap.py and test_malloc.py.
TEST_PACKAGES += g++ musl-tools lua5.4 git xz-utils
HEAP_TESTS := $(BUILD)/heap
HEAP_TEST_DIR := tests/scenario/heap

test-programs: $(addprefix $(HEAP_TESTS)/,misuse rekey freeze sharing model dropin footprint deepbind deepbind-linked operators \
    operators-replaced operators.so plugins/outer.so) heap-musl heap-tsan

$(BUILD)/obj/$(HEAP_TEST_DIR)/%.o: LANGUAGE = -std=gnu17 -D_GNU_SOURCE -I. -fno-builtin

$(addprefix $(HEAP_TESTS)/,misuse rekey freeze sharing): \
    $(call objects,$(HEAP_SOURCES) $(MALLOC_SOURCES))
$(HEAP_TESTS)/model: $(call objects,$(HEAP_SOURCES))
$(HEAP_TESTS)/freeze $(HEAP_TESTS)/footprint: HEAP_TEST_LIBS := -lseccomp
$(HEAP_TESTS)/%: $(call objects,$(HEAP_TEST_DIR)/%.c $(HEAP_TEST_DIR)/cases.c)
	@mkdir -p $(@D)
	$(CC) $(LINK) -o $@ $^ $(HEAP_TEST_LIBS)

# A program finds its plug-in by RUNPATH, and the plug-in finds another by $ORIGIN.
$(HEAP_TESTS)/deepbind $(HEAP_TESTS)/deepbind-linked: HEAP_TEST_LIBS := -rdynamic \
    '-Wl,--enable-new-dtags,-rpath,$$ORIGIN/plugins'
$(HEAP_TESTS)/deepbind-linked: $(call objects,$(addprefix $(HEAP_TEST_DIR)/,deepbind.c cases.c) \
    $(HEAP_SOURCES) $(MALLOC_SOURCES))
	@mkdir -p $(@D)
	$(CC) $(LINK) -o $@ $^ $(HEAP_TEST_LIBS)
$(HEAP_TESTS)/plugins/outer.so: $(HEAP_TEST_DIR)/plugin.c
	@mkdir -p $(@D)/nested
	$(CC) -D_GNU_SOURCE $(WARNINGS) -fno-builtin -shared -fPIC -o $@ $<
	cp $@ $(@D)/nested/inner.so

$(HEAP_TESTS)/operators-replaced: VARIANT := -DREPLACES_OPERATORS -Wno-sized-deallocation
$(HEAP_TESTS)/operators.so: VARIANT := -shared -fPIC
$(addprefix $(HEAP_TESTS)/operators,.so -replaced) $(HEAP_TESTS)/operators: \
    $(HEAP_TEST_DIR)/operators.cc
	@mkdir -p $(@D)
	$(CXX) -std=c++17 -Wall -Wextra $(WERROR) $(VARIANT) -o $@ $<

.PHONY: heap-musl heap-tsan
heap-musl:
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/musl CC=musl-gcc \
	    $(BUILD)/musl/libbroodmalloc.so $(BUILD)/musl/heap/dropin
heap-tsan:
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/tsan SANITIZE=-fsanitize=thread \
	    $(BUILD)/tsan/heap/model
