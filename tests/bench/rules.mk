# Benchmarks. No package named here starts a service.
BENCH_PACKAGES := python3-redis redis-tools
BENCH := $(BUILD)/bench
BENCH_PROGRAMS := $(BUILD)/brood $(BENCH)/load
BENCH_RUN = BROOD_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/scenario $(PYTHON) tests/bench/run.py

# May add to BENCH_PACKAGES and BENCH_PROGRAMS.
-include tests/bench/malloc/rules.mk

.PHONY: bench bench-docs bench-php85

$(BENCH)/load: $(call objects,$(wildcard tests/bench/load/*.c) ipc/buffer.c ipc/resp_write.c)
	@mkdir -p $(@D)
	$(CC) $(LINK) -o $@ $^ -lm

bench:
	@.ci/need $(BUILD_PACKAGES) $(BENCH_PACKAGES)
	@$(SUBMAKE) -s $(BENCH_PROGRAMS)
	@$(BENCH_RUN) $(ONLY)

# The one target that writes outside $(BUILD): it puts the kept results into docs/.
bench-docs:
	@$(BENCH_RUN) --docs

bench-php85:
	micromamba create -y -p $(abspath $(BENCH))/php85 --override-channels -c conda-forge php=8.5
