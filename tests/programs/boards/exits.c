/* Cortex-M firmware whose _exit does as a macro says. */
#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define SLEEP() __asm__ volatile("wfi")

static volatile uint32_t count;

static void tick(void)
{
    count++;
#ifdef IS_PREEMPTED
    /* All that shows of a task that runs too briefly for a poll to find it. */
    REGISTER(0x40004010) = 16;
    REGISTER(0x40004008) = 1;
    REGISTER(0x40004000) = '.';
#endif
}

__attribute__((noipa, noreturn)) void rest(void)
{
    for (;;) {
#ifdef CALLS_OTHER_TASK
        __asm__ volatile("mov r4, %0" : : "r"(count) : "r4");
#endif
        SLEEP();
    }
}

__attribute__((noipa, noreturn)) void _exit(int code)
{
    (void)code;
#if defined(IDLES_ON_ANOTHER_STACK)
    __asm__ volatile("sub sp, #2048; b rest");
#elif defined(FAULTS_LATER)
    __builtin_trap();
#elif defined(CALLS_HALT) || defined(IS_CALLED_BY_HANDLER) || defined(CALLS_OTHER_TASK)
    rest();
#endif
    for (;;)
        SLEEP();
}

static void fault(void)
{
#ifdef IS_CALLED_BY_HANDLER
    _exit(9);
#endif
    rest();
}

void reset(void)
{
#ifdef IS_CALLED_BY_HANDLER
    __builtin_trap();
#endif
#if defined(STAYS_WITH_TICKS) || defined(IS_PREEMPTED) || defined(CALLS_OTHER_TASK)
    REGISTER(0xE000E014) = 250000;
    REGISTER(0xE000E010) = 7;
#endif
    _exit(7);
}

__attribute__((section(".vectors"), used)) static void (*const vectors[16])(void) = {
    (void (*)(void))0x20010000, reset, [3] = fault, [15] = tick};
