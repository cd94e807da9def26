# Needs an installed brood, and Debian's libhunspell-dev and hunspell-en-us.
CFLAGS ?= -O2 -g -Wall -Wextra

spell.so: spell.c
	$(CC) $(CFLAGS) -shared -fPIC $$(pkg-config --cflags brood hunspell) -o $@ $< \
	    $$(pkg-config --libs hunspell)
