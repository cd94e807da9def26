# Tests, linters and fuzzers. No package named here starts a service.
TEST_PACKAGES := libcmocka-dev python3-pytest python3-pytest-xdist \
    python3-redis redis-tools ieee-data unicode-data
# Some builds of Node.js include npm, and conflict with Debian's.
TEST_PACKAGES += g++ libhunspell-dev hunspell-en-us libhiredis-dev nodejs \
    $(if $(shell command -v npm),,npm)
# The sources from which a test makes a locale.
TEST_PACKAGES += locales
# The library alone, which downloads no signatures.
TEST_PACKAGES += libclamav-dev
TEST_PACKAGES += libgomp1 libopenblas0-pthread gdb python3-coverage
LINT_PACKAGES := clang-format clang-tidy flake8 mypy
FUZZ_PACKAGES := clang libclang-rt-14-dev

# Debian's interpreter is the one that sees Debian's Python packages.
PYTHON := /usr/bin/python3 -B
# Tests mostly wait, so more of them run at once than there are CPUs. Those of a file share daemons.
SIDE_BY_SIDE ?= -n 4 --dist loadfile
PYTEST = BROOD_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest $(SIDE_BY_SIDE)
# The fortified variants of libc's functions would go round the checks of ASan.
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -U_FORTIFY_SOURCE \
    -DBROOD_CHECKED
UNITS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_*.c))
TEST_MODULES := $(patsubst tests/scenario/modules/%.c,$(BUILD)/modules/%.so, \
    $(wildcard tests/scenario/modules/*.c))
FUZZERS := $(patsubst tests/fuzz/%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 600

.PHONY: test test-setup sanitized test-sanitized soak test-programs units lint fuzz

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/libbrood.a
	@mkdir -p $(@D)
	$(CC) $(LINK) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LIBS) -lcmocka

$(BUILD)/unit/test_resp_job: $(call objects,tests/unit/streaming_worker.c)

$(BUILD)/modules/%.so: tests/scenario/modules/%.c daemon/include/brood/module.h
	@mkdir -p $(@D)
	$(COMPILE) -shared -fPIC -o $@ $<

# Some scenarios preload a library, which may not come before a shared ASan.
%/sanitized/bin/brood: LDFLAGS += -static-libasan

$(BUILD)/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(BUILD)/libbrood.a
	$(CC) $(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBS)

.SECONDARY:
units: $(UNITS)
test-programs: all units $(TEST_MODULES)

# Programs whose installation would start a service or a timer. WITH names further packages.
$(BUILD)/unpacked/%:
	.ci/unpack $@ $* $(WITH)

$(BUILD)/node/.installed: examples/clients/package.json
	@rm -rf $(@D) && install -D -t $(@D) $<
	@cd $(@D) && npm install --silent --ignore-scripts --no-audit --no-fund --cache cache
	@touch $@

test-programs: $(BUILD)/unpacked/nginx $(BUILD)/node/.installed

# The releases that daemon/runtimes/lua/release.c calls tested, besides Debian's.
.PHONY: test-luas
test-luas: $(patsubst %,$(BUILD)/lua/%/.packages,5.4.6 5.4.8)
$(BUILD)/lua/%/.packages:
	@.ci/conda $(@D) lua=$*

include tests/scenario/heap/rules.mk
include tests/scenario/python/rules.mk
include tests/scenario/php/rules.mk
include tests/systemd/rules.mk

test-setup:
	@.ci/need $(BUILD_PACKAGES) $(TEST_PACKAGES)
	@$(SUBMAKE) -s test-programs test-pythons test-phps test-luas
	@$(MAKE) --no-print-directory -s sanitized

test: test-setup
	@$(PYTEST) $(or $(TESTS),tests)

# The unit tests and the broker, under ASan and UBSan and with the invariant checks. That broker
# starts the plain build's masters, since a sanitizer would replace the heap that they freeze.
sanitized:
	@$(SUBMAKE) -s units $(BUILD)/sanitized/bin/brood BUILD=$(BUILD)/sanitized \
	    SANITIZE='$(SANITIZERS)'
	@ln -sfn ../lib $(BUILD)/sanitized/lib

# Runs the scenarios again with that broker, apart from those about the heap, a master alone, or an
# installed brood.
test-sanitized: test-setup
	@BROOD_BROKER=$(abspath $(BUILD))/sanitized/bin/brood $(PYTEST) $(or $(TESTS),tests/scenario \
	    $(addprefix --ignore=tests/scenario/test_,heap.py malloc.py python_leftovers.py \
	    python_packages.py php_applications.py wsgi_frameworks.py wsgi_reloads.py \
	    learning_pages.py))

# The chaos test at full length. SEED chooses the jobs and the faults.
SEED ?= 1
soak:
	@CHAOS_JOBS=10000000 CHAOS_FAULTS=1000 CHAOS_SEED=$(SEED) \
	    $(MAKE) --no-print-directory test SIDE_BY_SIDE= TESTS='-s tests/scenario/test_chaos.py'

C_FILES = $(shell find allocator conf daemon ipc tests examples -name '*.[ch]')

lint:
	@.ci/need $(BUILD_PACKAGES) $(TEST_PACKAGES) $(LINT_PACKAGES)
	@$(SUBMAKE) -s lint-format lint-python lint-types lint-circles lint-glibc lint-php \
	    $(addprefix tidy/,$(filter %.c,$(C_FILES)))

.PHONY: lint-format lint-python lint-types lint-circles lint-glibc
# What is shipped must compile with the headers of the oldest glibc that README.md names. The other
# libraries' come from the system, but not its sys/ and bits/, of whose folder only Lua has need.
OLDEST_GLIBC := $(BUILD)/glibc-2.34
lint-glibc: LIBRARIES += python3
lint-glibc: | $(LLHTTP)
	@.ci/conda $(OLDEST_GLIBC) sysroot_linux-64=2.34
	@install -D -t $(OLDEST_GLIBC)/lua /usr/include/*/lua5.4-deb-multiarch.h
	@$(CC) $(LANGUAGE) $(WARNINGS) -Werror -fsyntax-only -idirafter /usr/include \
	    -idirafter $(OLDEST_GLIBC)/lua --sysroot=$(OLDEST_GLIBC)/x86_64-conda-linux-gnu/sysroot \
	    $(sort $(SOURCES) $(MALLOC_SOURCES) $(wildcard daemon/*.c $(PYTHON_DIR)/extension/*.c))
# Each extension is linked by itself, and the two have some names in common.
CIRCLES = $(PYTHON) tests/lint/circles.py
lint-circles: $(call objects,$(sort $(SOURCES) $(wildcard allocator/*.c daemon/*.c))) \
    | $(PYTHON_EXTENSION) lint-php-circles
	@$(CIRCLES) $(BUILD)/obj $^
	@$(CIRCLES) $(BUILD)/obj $(call objects,$(wildcard $(PYTHON_DIR)/extension/*.c))
lint-format:
	@clang-format --dry-run --Werror $(C_FILES)
lint-python:
	@$(PYTHON) -m flake8
# The Python that is shipped, checked alike whether or not the examples' packages are installed.
MYPY = $(PYTHON) -m mypy --strict --no-error-summary --no-site-packages --cache-dir=$(BUILD)/mypy
lint-types:
	@$(MYPY) $(PYTHON_DIR)/brood
	@MYPYPATH=$(PYTHON_DIR) $(MYPY) --ignore-missing-imports --no-warn-unused-ignores \
	    $(wildcard examples/*/*.py)
tidy/%: %
	@report=$$(clang-tidy --quiet $< -- $(LANGUAGE) $(WARNINGS) -Werror 2>&1) || \
	    { printf '%s\n' "$$report"; exit 1; }

fuzz:
	@.ci/need $(BUILD_PACKAGES) $(FUZZ_PACKAGES)
	@$(SUBMAKE) $(addprefix run/,$(FUZZERS)) BUILD=$(BUILD)/fuzz CC=clang \
	    SANITIZE='$(SANITIZERS) -fsanitize=fuzzer-no-link'

run/fuzz_%: $(BUILD)/fuzz_%
	mkdir -p $<.corpus
	$< -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=$<. -verbosity=0 -print_final_stats=1 \
	    $<.corpus $(wildcard tests/fuzz/seeds/$*)
