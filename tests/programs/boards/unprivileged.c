/* Unprivileged code and a timer's handler both make traced calls. With MPU, only the stack is open to that code. */
#include <board.h>
#include <stdio.h>

#include "step.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))

enum { THREAD_CALLS = 3000, TICKS = 300 };

static void tick(void)
{
    call_step(1);
    if (calls[1] == TICKS)
        board_timer_stop();
}

static void regain_privilege(void)
{
    __asm__ volatile("msr control, %0; isb" : : "r"(0));
}

__attribute__((aligned(256))) static void (*vectors[48])(void);

/* The caller is unprivileged by the time of the exit. */
__attribute__((noipa)) void drop_privilege(void)
{
    __asm__ volatile("msr control, %0; isb" : : "r"(1) : "memory");
}

int main(void)
{
    extern void HardFault_Handler(void);
    vectors[3] = HardFault_Handler;
    vectors[11] = regain_privilege;
    vectors[15] = tick;
    REGISTER(0xE000ED08) = (uint32_t)vectors;
#ifdef MPU
    enum { VALID = 1 << 4, OPEN = 3 << 24, ENABLE = 1 };
    REGISTER(0xE000ED9C) = 0x00000000 | VALID | 0;
    REGISTER(0xE000EDA0) = OPEN | 21 << 1 | ENABLE;
    REGISTER(0xE000ED9C) = 0x203F0000 | VALID | 1;
    REGISTER(0xE000EDA0) = OPEN | 15 << 1 | ENABLE;
    REGISTER(0xE000ED94) = 5;
#endif
    board_timer_start(1000, tick);
    drop_privilege();
    for (uint32_t n = 0; n < THREAD_CALLS; n++)
        step(0, n, n * 2654435761u);
    __asm__ volatile("svc 0" : : : "memory");
    while (calls[1] < TICKS) {
    }
    puts("alive");
    return 0;
}
