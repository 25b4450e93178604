/* Firmware on a bench, for the MPS2. It sleeps until a key says what to do, and with DRAIN it sends
 * its trace to the console meanwhile. */
#include <board.h>
#include <stdio.h>
#include <tld.h>

#include "step.h"

#define UART ((volatile uint32_t *)0x40004000)

__attribute__((noipa)) void button(const char *name)
{
    (void)name;
}

static void drain(void)
{
#ifdef DRAIN
    char bytes[64];
    size_t length;
    while ((length = DRAIN(bytes, sizeof bytes)))
        fwrite(bytes, 1, length, stdout);
#endif
}

static void tick(void)
{
}

static void steps(unsigned count)
{
    while (count--)
        call_step(0);
    drain();
}

int main(void)
{
    board_timer_start(10000000, tick);
    puts("booted");
    for (;;) {
        fflush(stdout);
        /* A key may be waiting already, but the line is to be quiet first. */
        for (int polls = 0; polls < 2 || !(UART[1] & 2); polls++) {
            drain();
            board_idle();
        }
        switch (UART[0]) {
        case 's':
            steps(1);
            break;
        case 'm': /* Many at once. */
            for (int batch = 0; batch < 30; batch++)
                steps(10);
            break;
        case 'f': /* A flood for two seconds, which now and then fills a small ring between two ticks. */
            for (unsigned ticks = 0; ticks < 200; ticks++) {
                steps(ticks % 16 == 0 ? 25 : ticks % 2);
                board_idle();
            }
            break;
        case 'b':
            button("red");
            steps(0);
            break;
        case 'r':
            board_reset();
        case 'q':
            return 3;
        }
        printf("made %u\n", records_made());
    }
}
