BOARD_CC = riscv64-unknown-elf-gcc
BOARD_CFLAGS = -march=rv32imac -misa-spec=2.2 -mabi=ilp32 --specs=picolibc.specs -DBOARD_BARE_METAL
BOARD_LDFLAGS = -nostartfiles -T $(BOARD_DIR)/link.ld
BOARD_SOURCES = start.S board.c
