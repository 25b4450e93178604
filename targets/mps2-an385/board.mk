BOARD_CC = arm-none-eabi-gcc
BOARD_CFLAGS = -mcpu=cortex-m3 -mthumb -DBOARD_BARE_METAL
BOARD_LDFLAGS = -nostartfiles -T $(BOARD_DIR)/link.ld
BOARD_SOURCES = board.c newlib.c
