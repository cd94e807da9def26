# What the tests of running in production need: the first part in `make test`, the second in a guest.

# The libraries of the three programs that are only unpacked.
TEST_PACKAGES += openssl groff-base liblua5.3-0 libopentracing-c-wrapper0 libsystemd-shared
test-programs: $(addprefix $(BUILD)/unpacked/,haproxy prometheus systemd)

$(BUILD)/unpacked/systemd: WITH := libsystemd-shared

# For the example model, and for putting brood's Python package into a virtual environment.
TEST_PACKAGES += python3-sklearn python3-pip flit mypy

GUEST_PACKAGES := qemu-system-x86 mmdebstrap genext2fs e2fsprogs uidmap
GUEST := $(BUILD)/systemd

.PHONY: test-systemd
test-systemd: deb
	@.ci/need $(GUEST_PACKAGES)
	@$(SUBMAKE) -s $(GUEST)/root.ext2 $(BUILD)/bench/work.so \
	    $(BUILD)/modules/probe.so $(BUILD)/modules/leftovers.so
	@$(SUBMAKE) -s install DESTDIR=$(GUEST)/installed PREFIX=/usr/local
	@tests/systemd/boot $(BUILD) $(TESTS)

$(GUEST)/root.ext2: tests/systemd/make-image tests/systemd/guest.service
	$< $(@D)
