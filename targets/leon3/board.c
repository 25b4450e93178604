/* Start-up code, the console and board.h for a LEON3. The boot loader has set the prescaler. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "../board.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define UART_DATA REGISTER(0x80000100)
#define UART_STATUS REGISTER(0x80000104)
#define UART_CONTROL REGISTER(0x80000108)
#define INTERRUPT_CLEAR REGISTER(0x8000020C)
#define INTERRUPT_MASK REGISTER(0x80000240)
#define TIMER_RELOAD REGISTER(0x80000314)
#define TIMER_CONTROL REGISTER(0x80000318)

enum { UART_RECEIVED = 0x001, UART_FULL = 0x200 };
enum { TIMER_INTERRUPT = 1 << 6, TIMER_RUN = 0xF, NS_PER_TICK = 1000 };

typedef void (*handler_t)(void);

extern uint32_t __data_load[], __data_start[], __data_end[], __bss_start[], __bss_end[];
extern handler_t __init_array_start[], __init_array_end[];
int main(int argc, char **argv);

static volatile handler_t timer_handler;

__attribute__((used)) void board_main(void)
{
    INTERRUPT_MASK = 0;
    /* Volatile, or these become calls of memcpy and memset, which may be traced. */
    const uint32_t *from = __data_load;
    for (volatile uint32_t *to = __data_start; to < __data_end; to++)
        *to = *from++;
    for (volatile uint32_t *to = __bss_start; to < __bss_end; to++)
        *to = 0;

    UART_CONTROL = 3;
    for (handler_t *constructor = __init_array_start; constructor < __init_array_end; constructor++)
        (*constructor)();
    exit(main(0, (char *[]){NULL}));
}

int putchar(int byte)
{
    while (UART_STATUS & UART_FULL) {
    }
    UART_DATA = (uint8_t)byte;
    return (uint8_t)byte;
}

int getchar(void)
{
    while (!(UART_STATUS & UART_RECEIVED)) {
    }
    return (uint8_t)UART_DATA;
}

__attribute__((used)) void board_timer_interrupt(void)
{
    timer_handler();
}

void board_timer_start(unsigned period_ns, void (*handler)(void))
{
    timer_handler = handler;
    TIMER_RELOAD = period_ns / NS_PER_TICK - 1;
    TIMER_CONTROL = TIMER_RUN;
    INTERRUPT_MASK |= TIMER_INTERRUPT;
}

void board_timer_stop(void)
{
    INTERRUPT_MASK &= ~TIMER_INTERRUPT;
    TIMER_CONTROL = 0;
    INTERRUPT_CLEAR = TIMER_INTERRUPT;
    __asm__ volatile("" : : : "memory");
}

void board_idle(void)
{
    __asm__ volatile("wr %%g0, %%asr19" : : : "memory");
}
