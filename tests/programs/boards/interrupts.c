/* Timer interrupts make traced calls in the middle of traced calls. */
#include <board.h>

#include "drain.h"
#include "step.h"

enum { WANTED = 20000 };

static volatile unsigned in_call, in_tick, strikes, nested;

static void tick(void)
{
    in_tick = 1;
    strikes += in_call;
    call_step(1);
    in_tick = 0;
}

#ifdef NESTED
#define REGISTER(address) (*(volatile uint32_t *)(address))

void TIMER1_Handler(void)
{
    REGISTER(0x4000100C) = 1;
    nested += in_tick;
    call_step(2);
}

/* The watchdog raises this. */
void NMI_Handler(void)
{
    REGISTER(0x4000800C) = 1;
    call_step(3);
}

static void run_other_timers(unsigned on)
{
    REGISTER(0x40001008) = 162;
    REGISTER(0x40001000) = on * 9;
    REGISTER(0xE000E100) = 1 << 9;
    REGISTER(0x40008000) = 306;
    REGISTER(0x40008008) = on * NMI;
    __asm__ volatile("dsb; isb");
}
#else
#define run_other_timers(on)
#endif

int main(void)
{
    run_other_timers(1);
    board_timer_start(2000, tick);
    while (strikes < WANTED) {
        in_call = 1;
        call_step(0);
        in_call = 0;
        if (DRAIN && calls[0] % 64 == 0)
            drain(64);
    }
    board_timer_stop();
    run_other_timers(0);
    if (DRAIN)
        drain_all();
    printf("%u %u\n", records_made(), nested);
    return 0;
}
