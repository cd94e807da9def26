# The PHP extension, which needs a build for each minor version of PHP. With PHP_CONFIG, `make` and
# `make install` include the one for that php-config.
PHP_DIR := daemon/runtimes/php
PHP_SOURCES := $(wildcard $(PHP_DIR)/extension/*.c)
PHP_STUB := $(PHP_DIR)/brood.stub.php

# $(call php_includes,INCLUDE FOLDER)
php_includes = $(addprefix -isystem $(1),/ /main /Zend /TSRM)

.PHONY: php-extension install-php
ifdef PHP_CONFIG
PHP_VERSION := $(shell $(PHP_CONFIG) --version | cut -d. -f1,2)
$(if $(PHP_VERSION),,$(error cannot run $(PHP_CONFIG); it comes with PHP's headers, as in php-dev))
PHP_INCLUDES := $(call php_includes,$(shell $(PHP_CONFIG) --include-dir))
PHP_EXTENSION := $(FILES)/php/$(PHP_VERSION)/brood.so
PHP_OBJECTS := $(BUILD)/obj/php$(PHP_VERSION)

$(PHP_OBJECTS)/%.o: $(PHP_DIR)/extension/%.c Makefile
	@mkdir -p $(@D)
	$(COMPILE) -fPIC -fno-plt -fvisibility=hidden $(PHP_INCLUDES) -c -o $@ $<

$(PHP_EXTENSION): $(patsubst $(PHP_DIR)/extension/%.c,$(PHP_OBJECTS)/%.o,$(PHP_SOURCES)) \
    $(call objects,daemon/util/describe.c daemon/util/open_files.c)
	@mkdir -p $(@D)
	$(CC) $(LINK) -shared -o $@ $^

all php-extension: $(PHP_EXTENSION)
install: install-php
install-php: $(PHP_EXTENSION)
	@install -D -m 644 $< $(INSTALLED)/lib/brood/php/$(PHP_VERSION)/brood.so
	@install -D -m 644 $(PHP_STUB) $(INSTALLED)/share/brood/brood.stub.php
endif
