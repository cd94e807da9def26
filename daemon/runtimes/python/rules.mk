# The Python package and its extension. One build against the stable ABI serves every CPython.
PYTHON_DIR := daemon/runtimes/python
PYTHON_PACKAGE := $(addprefix $(FILES)/python/, \
    $(patsubst $(PYTHON_DIR)/%,%,$(wildcard $(PYTHON_DIR)/brood/*.* $(PYTHON_DIR)/*.toml)))
PYTHON_EXTENSION := $(FILES)/python/brood/_native.abi3.so

$(BUILD)/obj/$(PYTHON_DIR)/extension/%.o tidy/$(PYTHON_DIR)/extension/%: LIBRARIES += python3

$(PYTHON_EXTENSION): $(call objects,$(wildcard $(PYTHON_DIR)/extension/*.c) daemon/util/address_set.c)
	@mkdir -p $(@D)
	$(CC) $(LINK) -shared -o $@ $^

$(FILES)/python/%: $(PYTHON_DIR)/%
	@install -p -D -m 644 $< $@

$(BUILD)/brood: | $(PYTHON_PACKAGE) $(PYTHON_EXTENSION)
