# The Pythons that the tests run jobs in. Debian's 3.11 has the older packages, and 3.14 the newer.
TEST_PACKAGES += python3-venv python3-numpy python3-django python3-sqlalchemy python3-psycopg2 \
    python3-cryptography openssl
# Web applications, the server that they are compared with, and what nginx links against.
TEST_PACKAGES += python3-flask python3-gunicorn curl libpcre2-8-0 libssl3
# What PostgreSQL and PyPy link against.
TEST_PACKAGES += libldap-2.5-0 libpq5 libncursesw6

$(BUILD)/python/3.12/.packages: WITH := numpy
$(BUILD)/python/3.14/.packages: WITH := numpy scipy pandas scikit-learn networkx django sqlalchemy \
    psycopg sentry-sdk opentelemetry-sdk opentelemetry-exporter-otlp-proto-http

$(BUILD)/python/%/.packages: tests/scenario/python/rules.mk
	@.ci/conda $(@D) $(if $(filter %t,$*),python-freethreading=$(*:t=),python=$*) $(WITH)
	@touch $@

$(BUILD)/unpacked/pypy3: WITH := pypy3-lib

# `make test-programs` leaves these out, so that the other tests need no conda.
.PHONY: test-pythons
test-pythons: $(patsubst %,$(BUILD)/python/%/.packages,3.10 3.12 3.13 3.14 3.14t 3.15) \
    $(BUILD)/unpacked/pypy3 $(BUILD)/unpacked/postgresql-15
