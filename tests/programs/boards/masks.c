/* Critical sections and handlers, which both run masked. Each call's arguments are what its records must say. */
#include "board.h"

#ifdef __powerpc__
#define MASK() __asm__ volatile("wrteei 0" : : : "memory")
#define UNMASK() __asm__ volatile("wrteei 1" : : : "memory")
#else
#define MASK() __asm__ volatile("msr daifset, #3" : : : "memory")
#define UNMASK() __asm__ volatile("msr daifclr, #3" : : : "memory")
#endif

volatile int current = 1;
static volatile int ticks;

__attribute__((noipa)) int here(int in_handler, int task)
{
    return in_handler + task;
}

/* The second call finds the context as the first left it. */
static void twice(int in_handler)
{
    here(in_handler, current);
    here(in_handler, current);
}

static void on_timer(void)
{
    twice(1);
    ticks++;
}

static void masked(void)
{
    MASK();
    twice(0);
    UNMASK();
}

int main(void)
{
    board_timer_start(100000, on_timer);
    while (ticks < 20) {
        masked();
        board_idle();
        masked();
        twice(0);
        current++;
        twice(0);
        board_idle();
    }
    board_timer_stop();
    return 0;
}
