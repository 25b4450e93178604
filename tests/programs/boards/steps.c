/* Makes CALLS calls and then waits, for a debugger to look at. */
#include <board.h>
#include <stdio.h>

#include "step.h"

static void tick(void)
{
}

int main(void)
{
    while (calls[0] < CALLS)
        call_step(0);
#ifdef BOARD_BARE_METAL
    puts("waiting");
    board_timer_start(100000000, tick);
    for (;;)
        board_idle();
#endif
    (void)tick;
    __builtin_trap();
}
