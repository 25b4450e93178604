/* Sleeps between two traced calls for TICKS half seconds. */
#include <board.h>
#include <tld.h>

static volatile int ticks;

__attribute__((noipa)) void mark(void)
{
}

static void tick(void)
{
    tld_tick();
    if (ticks++ % TICKS == 0)
        mark();
}

int main(void)
{
    board_timer_start(500000000, tick);
    while (ticks <= TICKS)
        board_idle();
    return 0;
}
