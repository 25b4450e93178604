/* The firmware in this folder, as tld 0.1.0 linked it for each board, with no C library:
 *
 *     tld --board BOARD --trace step,greet --strings 16 --buffer-size 1K --script count.d -- ...
 *
 * BOARD.log is its console, and BOARD.ram its memory once it waits. BOARD.jsonl is what that tld
 * read from either. Never make them again: they stand for boards that are in the field. */
#include <board.h>
#include <stdio.h>
#include <tld.h>

#include "../../programs/boards/step.h"

int _write(int file, const char *bytes, int count);

static void print(void *context, const char *text, size_t length)
{
    (void)context;
#ifdef __arm__
    _write(1, text, (int)length);
#elif defined __riscv
    while (length--)
        stdout->put(*text++, stdout);
#else
    fwrite(text, 1, length, stdout);
#endif
}

#ifndef __sparc__
/* What the start-up code takes from a C library. */
void exit(int status) { for ((void)status;;) {} }
int setvbuf(FILE *file, char *buffer, int mode, size_t size) { return 0; }
struct _reent *_impure_ptr;
#endif

__attribute__((noipa)) void greet(const char *text)
{
    (void)text;
}

static void tick(void)
{
}

int main(void)
{
    char name[] = "flight";
    while (calls[0] < 100)
        call_step(0);
    greet(name);
    tld_dump(print, NULL);
    print(NULL, "waiting\n", 8);
    board_timer_start(100000000, tick);
    for (;;)
        board_idle();
}
