# Benchmarks. No package named here starts a service.
BENCH_PACKAGES := python3-redis python3-matplotlib redis-tools uwsgi-core uwsgi-plugin-lua5.1 \
    python3-gunicorn
# What the two peers that are only unpacked link to.
BENCH_PACKAGES += libacl1 libapparmor1 libargon2-1 libpcre2-8-0 libsodium23 libssl3 libxml2 tzdata \
    libboost-program-options1.74.0 libevent-2.1-7 libevent-pthreads-2.1-7 libhiredis0.14 \
    libmariadb3 libmemcached11 libpq5 libsqlite3-0
BENCH := $(BUILD)/bench
BENCH_PROGRAMS := $(BUILD)/brood $(addprefix $(BENCH)/,load rows bare_loop gearman_worker work.so) \
    $(addprefix $(BUILD)/unpacked/,php8.2-fpm gearman-job-server)
BENCH_RUN = BROOD_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/scenario $(PYTHON) tests/bench/run.py

BENCH_PACKAGES += $(PHP_LIBRARIES)
BENCH_PROGRAMS += test-phps

# May add to BENCH_PACKAGES and BENCH_PROGRAMS.
-include tests/bench/malloc/rules.mk

.PHONY: bench bench-docs bench-php85

$(BENCH)/load: $(call objects,$(wildcard tests/bench/load/*.c))
$(BENCH)/rows: $(call objects,tests/bench/rows.c)
$(BENCH)/bare_loop: $(call objects,tests/bench/peers/bare_loop.c)
$(BENCH)/gearman_worker: $(call objects,tests/bench/peers/gearman_worker.c)
$(addprefix $(BENCH)/,load rows bare_loop gearman_worker): \
    $(call objects,ipc/buffer.c ipc/resp_write.c)
	@mkdir -p $(@D)
	$(CC) $(LINK) -o $@ $^ $(TO_CHARS)

$(BENCH)/work.so: tests/bench/jobs/work.c daemon/include/brood/module.h $(wildcard tests/bench/*.h)
	@mkdir -p $(@D)
	$(COMPILE) -shared -fPIC -o $@ $<

# One source is both a module and a program.
BENCH_PROGRAMS += $(BENCH)/search.so $(BENCH)/search
$(BENCH)/search.so $(BENCH)/search: tests/bench/jobs/search.c daemon/include/brood/module.h
	@mkdir -p $(@D)
	$(COMPILE) $(if $(suffix $(@F)),-shared -fPIC,-DAS_PROGRAM) -o $@ $<

BENCH_PROGRAMS += $(BENCH)/counting
$(BENCH)/counting: $(call objects,tests/bench/counting.c) $(BUILD)/libbrood.a
	@mkdir -p $(@D)
	$(CC) $(LINK) -o $@ $^ $(LIBS)

# OPcache must be of php-fpm's own version.
$(BUILD)/unpacked/php8.2-fpm: WITH := php8.2-opcache

bench:
	@.ci/need $(BUILD_PACKAGES) $(BENCH_PACKAGES)
	@$(SUBMAKE) -s $(BENCH_PROGRAMS)
	@$(BENCH_RUN) $(ONLY)

# The one target that writes outside $(BUILD): it puts the kept results into docs/.
bench-docs:
	@$(BENCH_RUN) --docs

bench-php85:
	micromamba create -y -p $(abspath $(BENCH))/php85 --override-channels -c conda-forge php=8.5
