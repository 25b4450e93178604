BOARD_CC = sparc64-linux-gnu-gcc
BOARD_CFLAGS = -m32 -mcpu=leon3 -fno-pic -DBOARD_BARE_METAL -isystem $(BOARD_DIR)/include
BOARD_LDFLAGS = -nostdlib -static -no-pie -Wl,--build-id=none -T $(BOARD_DIR)/link.ld
BOARD_SOURCES = start.S board.c printf.c stdlib.c string.c libgcc.c
