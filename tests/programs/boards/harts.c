/* Two harts make traced calls, each under its own timer. */
#include <board.h>
#include <stdio.h>

#include "step.h"

static volatile int second_done;

static void first_tick(void)
{
    call_step(1);
}

static void second_tick(void)
{
    call_step(3);
}

/* QEMU runs one hart at a time, so each now and then sleeps to let the other go on. */
static void work(uint32_t caller, void (*tick)(void))
{
    board_timer_start(3000, tick);
    while (calls[caller] < 3000) {
        call_step(caller);
        if (calls[caller] % 50 == 0)
            board_idle();
    }
}

static void second(void)
{
    work(2, second_tick);
    board_timer_stop();
    second_done = 1;
}

int main(void)
{
    board_start_second_hart(second);
    work(0, first_tick);
    while (!second_done)
        board_idle();
    board_timer_stop();
    printf("%u\n", records_made());
    return 0;
}
