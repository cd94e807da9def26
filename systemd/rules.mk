# Installing and packaging. Templates are filled in on their way to their place, so that nothing
# under $(BUILD) depends on PREFIX.
prefix = $(if $(word 2,$(PREFIX)),$(error PREFIX cannot have a space in it),$(abspath $(PREFIX)))
INSTALLED = '$(DESTDIR)'$(prefix)

# $(call fill,TEMPLATE,PLACE,SED ARGUMENTS)
fill = rm -f $(INSTALLED)/$(2) && umask 022 && \
    sed -e 's|@PREFIX@|$(prefix)|g; s|@VERSION@|$(VERSION)|g' $(3) $(1) > $(INSTALLED)/$(2)

# The plain units and those for tenants are the same but for these names.
PLAIN := -e 's|@UNIT@|brood|g; s|@NAME@|brood|g; s|@INI@|brood.ini|g; s|@TENANT@||g'
TENANT := -e 's|@UNIT@|brood@%i|g; s|@NAME@|brood-%i|g; s|@INI@|%i.ini|g; s|@TENANT@| for %i|g'
SAMPLE := -e '/@SAMPLE@/{r conf/brood.ini' -e 'd}'

# The manual links to the drop-in, which documents itself.
MANUAL = README.md systemd/application.conf $(shell find docs -type f -not -path 'docs/man/*')
# Without what trying them leaves behind.
EXAMPLES = $(shell find examples \( -name '.*' -o -name __pycache__ -o -name node_modules \
    -o -name package-lock.json -o -name '*.so' -o -name '*.sock*' \) -prune -o -type f -print)

.PHONY: install deb
.SILENT: install
install: all
	install -D $(BUILD)/bin/brood $(INSTALLED)/bin/brood
	install -D -t $(INSTALLED)/lib/brood $(FILES)/brood-host $(FILES)/brood-gunzip
	for file in $(patsubst $(BUILD)/%,%,$(FILES)/libbroodmaster.so $(PYTHON_PACKAGE) \
	    $(PYTHON_EXTENSION)); do install -D -m 644 $(BUILD)/$$file $(INSTALLED)/$$file || exit; done
	install -D -m 644 $(BUILD)/libbroodmalloc.so $(INSTALLED)/lib/libbroodmalloc.so
	install -D -m 644 daemon/include/brood/module.h $(INSTALLED)/include/brood/module.h
	install -D -m 644 conf/brood.ini $(INSTALLED)/share/brood/brood.ini
	install -D -m 644 systemd/brood.sysusers $(INSTALLED)/lib/sysusers.d/brood.conf
	install -D -m 644 systemd/application.conf $(INSTALLED)/share/brood/application.conf
	for file in $(MANUAL) $(EXAMPLES); do install -D -m $$([ -x $$file ] && echo 755 || echo 644) \
	    $$file $(INSTALLED)/share/doc/brood/$$file || exit; done
	install -d $(addprefix $(INSTALLED)/,lib/pkgconfig lib/systemd/system share/man/man1 \
	    share/man/man5)
	$(call fill,systemd/brood.pc.in,lib/pkgconfig/brood.pc)
	$(call fill,docs/man/brood.1.in,share/man/man1/brood.1)
	$(call fill,docs/man/brood.ini.5.in,share/man/man5/brood.ini.5,$(SAMPLE))
	$(call fill,systemd/brood.service.in,lib/systemd/system/brood.service,$(PLAIN))
	$(call fill,systemd/brood.socket.in,lib/systemd/system/brood.socket,$(PLAIN))
	$(call fill,systemd/brood.service.in,lib/systemd/system/brood@.service,$(TENANT))
	$(call fill,systemd/brood.socket.in,lib/systemd/system/brood@.socket,$(TENANT))
	echo Installed brood under $(INSTALLED)

DEB_PACKAGES := build-essential debhelper lintian libpcre2-dev
DEB := $(BUILD)/deb

# dpkg-buildpackage writes into the source and beside it, so it gets a copy. It is also given
# the sources of llhttp and the headers of PHP, so that their packages need not be installed.
deb: | $(LLHTTP) $(BUILD)/unpacked/php8.2-dev
	@.ci/need $(BUILD_PACKAGES) $(DEB_PACKAGES)
	rm -rf $(DEB) && mkdir -p $(DEB)/brood
	tar -c --exclude='*.so' --exclude=node_modules --exclude=.venv \
	    $(filter-out build $(BUILD),$(wildcard *)) | tar -x -C $(DEB)/brood
	cd $(DEB)/brood && MAKEFLAGS= DEB_BUILD_OPTIONS=terse LLHTTP=$(abspath $(LLHTTP)) \
	    BROOD_BUILD=$(abspath $(BUILD)) OWN_PHP_CONFIG=$(TEST_PHP_CONFIG) dpkg-buildpackage \
	    --build=binary --no-sign --build-profiles=pkg.brood.own-llhttp,pkg.brood.own-php
	lintian --fail-on error $(DEB)/brood_$(VERSION)_*.changes
