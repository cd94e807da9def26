# The PHPs that the tests run in: Debian's 8.2, which is only unpacked, and conda-forge's 8.5.
PHP_LIBRARIES := libargon2-1 libcurl4 libedit2 libffi8 libicu72 libonig5 libpcre2-8-0 libsodium23 \
    libssl3 libxml2 libxslt1.1 tzdata libacl1 libapparmor1
# PHP's headers include PCRE's.
PHP_LIBRARIES += libpcre2-dev
TEST_PACKAGES += $(PHP_LIBRARIES)

$(BUILD)/unpacked/php8.2-cli: WITH := $(addprefix php8.2-,common opcache readline curl intl \
    mbstring xml igbinary redis)
$(BUILD)/unpacked/php8.2-cli: tests/scenario/bin/php
test-programs: $(BUILD)/unpacked/php8.2-cli

# Laravel and Symfony, with the libraries in PHP that they depend on.
$(BUILD)/unpacked/php-laravel-framework: WITH = $(shell apt-cache depends --recurse --important \
    php-laravel-framework php-symfony-framework-bundle php-symfony-twig-bundle | \
    grep '^php-' | xargs apt-cache show --no-all-versions | \
    sed -n '/^Package: /h; /^Architecture: all/{x; s/.* //p}')

$(BUILD)/php85/.packages:
	@.ci/conda $(@D) php=8.5

# `make test-programs` leaves these out, so that the other tests need no conda.
.PHONY: test-php82 test-phps lint-php lint-php-circles
TEST_PHP_CONFIG := $(abspath tests/scenario/bin/php-config)
# The extension shares objects with the daemon, which two makes must not compile at once.
test-php82: all
test-php82: $(addprefix $(BUILD)/unpacked/,php8.2-cli php8.2-dev php8.2-fpm php-laravel-framework)
	@BROOD_BUILD=$(abspath $(BUILD)) $(MAKE) -s php-extension PHP_CONFIG=$(TEST_PHP_CONFIG)
test-phps: test-php82 $(BUILD)/php85/.packages
	@$(MAKE) -s php-extension PHP_CONFIG=$(BUILD)/php85/bin/php-config

$(addprefix tidy/,$(PHP_SOURCES)): $(BUILD)/unpacked/php8.2-dev
tidy/$(PHP_DIR)/extension/%: LANGUAGE += \
    $(call php_includes,$(wildcard $(BUILD)/unpacked/php8.2-dev/usr/include/php/*))

lint-php: $(BUILD)/unpacked/php8.2-cli
	@for file in $(shell find daemon examples tests -name '*.php' -o -name artisan); do \
	    report=$$($</usr/bin/php8.2 -n -l $$file) || { echo "$$report"; exit 1; }; done

# Only the extension's own objects are asked for, so this does not race the rest of `make lint`.
PHP82_OBJECTS := $(patsubst $(PHP_DIR)/extension/%.c,$(BUILD)/obj/php8.2/%.o,$(PHP_SOURCES))
lint-php-circles: $(addprefix $(BUILD)/unpacked/,php8.2-cli php8.2-dev)
	@BROOD_BUILD=$(abspath $(BUILD)) $(MAKE) -s $(PHP82_OBJECTS) PHP_CONFIG=$(TEST_PHP_CONFIG)
	@$(CIRCLES) $(BUILD)/obj $(PHP82_OBJECTS)
