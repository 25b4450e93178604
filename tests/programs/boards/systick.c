/* Waits by a SysTick that is reloaded ten times a millisecond, as a kernel's is. */
#include <board.h>
#include <stdint.h>
#include <tld.h>

static volatile int ticks;

static void tick(void)
{
#ifdef TICKS
    tld_tick();
#endif
    ticks++;
}

/* The FPGA's counter tells the truth. */
__attribute__((noipa)) void mark(uint32_t truth)
{
    (void)truth;
}

int main(void)
{
    board_timer_start(100000, tick);
    for (int round = 0; round < 24; round++) {
        for (int end = ticks + round % 4; ticks < end;) {
        }
        for (volatile int spin = round * 7919 % 9000; spin > 0; spin--) {
        }
        /* A reload may be pending, and not yet handled. */
        __asm__ volatile("cpsid i");
        while (round % 3 == 0 && !(*(volatile uint32_t *)0xE000ED04 >> 26 & 1)) {
        }
        mark(*(volatile uint32_t *)0x40028018);
        __asm__ volatile("cpsie i");
    }
    return 0;
}
