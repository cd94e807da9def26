# llhttp parses HTTP. Where the system has it as a library, that is used. Debian 12 has only its
# sources, in a package that would bring Node.js modules along, so they are unpacked and compiled.
ifeq ($(shell pkg-config --exists libllhttp 2>/dev/null && echo yes),yes)
LIBRARIES += libllhttp
else
LLHTTP ?= $(if $(wildcard /usr/share/llhttp/llhttp.c),,$(BUILD)/unpacked/node-llhttp)
LLHTTP_INCLUDE := -isystem $(LLHTTP)/usr/share/include/llhttp
LLHTTP_OBJECTS := $(addprefix $(BUILD)/obj/llhttp/,api.o http.o llhttp.o)

$(BUILD)/obj/llhttp/%.o: | $(LLHTTP)
	@mkdir -p $(@D)
	$(CC) $(LLHTTP_INCLUDE) -DLLHTTP_STRICT_MODE=1 $(CPPFLAGS) $(CFLAGS) $(SANITIZE) -c -o $@ \
	    $(LLHTTP)/usr/share/llhttp/$*.c

$(call objects,$(wildcard daemon/broker/*/*.c tests/*/*http*.c)) lint: | $(LLHTTP)
endif
