# make BOARD=leon3                              links build/leon3/fileio.elf
# make BOARD=leon3 TRACE=fileio-trace.ini       links it traced
# make BOARD=leon3 TRACE=fileio-trace.ini run   also runs it, and saves build/leon3/fileio.tld
BOARD ?= linux
BUILD ?= build/$(BOARD)
TLD ?= tld

BOARD_DIR := ../../targets/$(BOARD)
include $(BOARD_DIR)/board.mk
CC := $(BOARD_CC)
CFLAGS := $(BOARD_CFLAGS) -O2 -Wall -ffunction-sections
LDFLAGS := $(BOARD_CFLAGS) $(BOARD_LDFLAGS) -Wl,--gc-sections
OBJECTS := $(addprefix $(BUILD)/,main.o ramdisk.o lfs.o lfs_util.o $(BOARD_SOURCES:%=%.o))
ELF := $(BUILD)/fileio.elf

# Tracing changes only the link.
LINK := $(CC)
ifdef TRACE
LINK := $(TLD) -C $(TRACE) --board $(BOARD) -c $(CC) --dependency-file $(ELF).d --
-include $(ELF).d
endif

.DEFAULT_GOAL := $(ELF)
$(ELF): $(OBJECTS) $(BUILD)/link-command
	$(LINK) $(LDFLAGS) $(OBJECTS) -o $@

# This file changes when TRACE does, which links again.
$(BUILD)/link-command: FORCE | $(BUILD)
	@echo '$(LINK)' | cmp -s - $@ || echo '$(LINK)' >$@

# tld reads signatures from the debug information.
$(BUILD)/%.o: %.c ramdisk.h $(BUILD)/lfs.c
	$(CC) $(CFLAGS) -g -I$(BUILD) -c $< -o $@

$(BUILD)/lfs.o $(BUILD)/lfs_util.o: $(BUILD)/lfs.c
	$(CC) $(CFLAGS) -g -c $(@:.o=.c) -o $@

$(BUILD)/%.o: $(BOARD_DIR)/% | $(BUILD)
	$(CC) $(CFLAGS) -c $< -o $@

$(BUILD)/lfs.c: | $(BUILD)
	from=$${LITTLEFS:-$$(./find-littlefs)} && cp "$$from"/lfs*.[ch] $(BUILD)

$(BUILD):
	mkdir -p $@

run: $(ELF)
	$(TLD) run $(ELF) --board $(BOARD) $(RUN_FLAGS) $(if $(TRACE),-o $(ELF:.elf=.tld))

clean:
	rm -rf $(BUILD)

.PHONY: run clean FORCE
