# Needs an installed brood, and Debian's libclamav-dev.
CFLAGS ?= -O2 -g -Wall -Wextra

scan.so: scan.c
	$(CC) $(CFLAGS) -shared -fPIC $$(pkg-config --cflags brood libclamav) -o $@ $< \
	    $$(pkg-config --libs libclamav)
