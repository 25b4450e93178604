BOARD_CC = aarch64-linux-gnu-gcc
BOARD_CFLAGS = -mcpu=cortex-a53 -mstrict-align -mno-outline-atomics -fno-pic -DBOARD_BARE_METAL -isystem $(BOARD_DIR)/include
BOARD_LDFLAGS = -nostartfiles -nolibc -static -no-pie -Wl,--build-id=none -T $(BOARD_DIR)/link.ld
BOARD_SOURCES = start.S board.c printf.c stdlib.c string.c
