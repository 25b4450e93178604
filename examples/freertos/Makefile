# make                                         links build/mps2-an385/app.elf
# make TRACE=1 run                             links it traced, runs it and saves app.tld beside it
# make TRACE=1 BUGS='deadlock inversion leak'  plants any of these
# BOARD may also be riscv32-virt, and FREERTOS the folder of your own kernel.
BOARD ?= mps2-an385
BUILD ?= build/$(BOARD)
TLD ?= tld
TLD_FLAGS ?= --trace 'sched:*,lockstat:*,heap:*' --callers 'heap:*'
OPTIMIZE ?= -O2
ifndef FREERTOS
FREERTOS := $(shell ../find-crate freertos-next 0.12.0 FreeRTOS-Kernel)
endif

BOARD_DIR := ../../targets/$(BOARD)
include $(BOARD_DIR)/board.mk
ifeq ($(BOARD),riscv32-virt)
PORT := $(FREERTOS)/portable/GCC/RISC-V
PORT_SOURCES := port.c portASM.S
PORT_FLAGS := -Wno-int-to-pointer-cast -I$(PORT)/chip_specific_extensions/RISCV_MTIME_CLINT_no_extensions
else
PORT := $(FREERTOS)/portable/GCC/ARM_CM3
PORT_SOURCES := port.c
endif

CC := $(BOARD_CC)
CFLAGS := $(BOARD_CFLAGS) $(OPTIMIZE) -Wall -ffunction-sections -DBOARD_HAS_KERNEL
CFLAGS += -I. -I$(FREERTOS)/include -I$(PORT) $(PORT_FLAGS)
LDFLAGS := $(BOARD_CFLAGS) $(OPTIMIZE) $(BOARD_LDFLAGS) -Wl,--gc-sections
APP ?= main.c pipeline.c bugs.c
SOURCES := $(APP) support.c tasks.c queue.c list.c heap_4.c $(PORT_SOURCES) $(BOARD_SOURCES)
OBJECTS := $(SOURCES:%=$(BUILD)/%.o)
ELF := $(BUILD)/app.elf
vpath %.c $(FREERTOS) $(FREERTOS)/portable/MemMang $(PORT) $(BOARD_DIR)
vpath %.S $(PORT) $(BOARD_DIR)

# Tracing changes only the link.
LINK := $(CC)
ifdef TRACE
LINK := $(TLD) --board $(BOARD) $(TLD_FLAGS) --
endif

$(ELF): $(OBJECTS) $(BUILD)/link-command
	$(LINK) $(LDFLAGS) $(OBJECTS) -o $@

# tld finds the kernel's structures in the debug information.
$(BUILD)/%.o: % FreeRTOSConfig.h app.h | $(BUILD)
	$(CC) $(CFLAGS) -g -c $< -o $@

$(BUILD)/main.c.o: CFLAGS += $(BUGS:%=-DPLANT_%)
$(BUILD)/main.c.o: $(BUILD)/bugs

# These files change when their variables do, which builds again.
$(BUILD)/link-command: export TEXT = $(LINK)
$(BUILD)/bugs: export TEXT = $(BUGS)
$(BUILD)/link-command $(BUILD)/bugs: FORCE | $(BUILD)
	@echo "$$TEXT" | cmp -s - $@ || echo "$$TEXT" >$@

$(BUILD):
	mkdir -p $@

run: $(ELF)
	$(TLD) run $(ELF) --board $(BOARD) $(if $(TRACE),-o $(ELF:.elf=.tld))

clean:
	rm -rf $(BUILD)

.PHONY: run clean FORCE
