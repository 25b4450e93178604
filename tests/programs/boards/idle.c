/* Sleeps between two traced calls for TICKS half seconds. */
#include <board.h>
#include <tld.h>

static volatile int ticks;

__attribute__((noipa)) void mark(unsigned hundredths)
{
    (void)hundredths;
}

static unsigned other_clock(void)
{
#ifdef __arm__
    /* When QEMU skips the idle time, two SysTicks may come as one. The FPGA counts at 100 Hz. */
    return *(volatile unsigned *)0x40028014;
#else
    return ticks * 50;
#endif
}

static void tick(void)
{
    tld_tick();
    if (ticks++ % TICKS == 0)
        mark(other_clock());
}

int main(void)
{
    board_timer_start(500000000, tick);
    while (ticks <= TICKS)
        board_idle();
    return 0;
}
