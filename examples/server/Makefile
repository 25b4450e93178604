# make BOARD=leon3 run                          links build/leon3/server.elf without tld, and runs it
# make BOARD=leon3 TRACE='milestone_*' run      records those probes in build/leon3/server.tld
BOARD ?= linux
BUILD ?= build/$(BOARD)
TLD ?= tld

BOARD_DIR := ../../targets/$(BOARD)
include $(BOARD_DIR)/board.mk
CC := $(BOARD_CC)
CFLAGS := $(BOARD_CFLAGS) -O2 -Wall -Wextra -ffunction-sections -I$(BUILD)/include
LDFLAGS := $(BOARD_CFLAGS) $(BOARD_LDFLAGS) -Wl,--gc-sections
OBJECTS := $(addprefix $(BUILD)/,main.o server.o $(BOARD_SOURCES:%=%.o))
ELF := $(BUILD)/server.elf

$(ELF): $(OBJECTS) FORCE
	$(if $(TRACE),$(TLD) --trace '$(TRACE)' --board $(BOARD) -c $(CC) --,$(CC)) $(LDFLAGS) $(OBJECTS) -o $@

$(BUILD)/%.o: %.c server.h $(BUILD)/include/tld.h
	$(CC) $(CFLAGS) -c $< -o $@

$(BUILD)/%.o: $(BOARD_DIR)/% | $(BUILD)/include/tld.h
	$(CC) $(CFLAGS) -c $< -o $@

$(BUILD)/include/tld.h:
	$(TLD) headers $(@D)

run: $(ELF)
	$(TLD) run $(ELF) --board $(BOARD) $(if $(TRACE),-o $(ELF:.elf=.tld))

clean:
	rm -rf $(BUILD)

.PHONY: run clean FORCE
