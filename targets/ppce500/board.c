/* Start-up code, the console and board.h for QEMU's ppce500 machine. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "../board.h"

#define UART_DATA (*(volatile uint8_t *)0xE0004500)
#define UART_STATUS (*(volatile uint8_t *)0xE0004505)
#define RESET_CONTROL (*(volatile uint32_t *)0xE00E00B0)
#define PINS_DIRECTION (*(volatile uint32_t *)0xE00FF000)
#define PINS_DATA (*(volatile uint32_t *)0xE00FF008)
#define POWER_OFF_PIN 0x80000000u

#define WRITE(number, value) __asm__ volatile("mtspr %0, %1" : : "i"(number), "r"(value) : "memory")

enum { UART_RECEIVED = 0x01, UART_IDLE = 0x20, RESET_REQUEST = 2 };
enum { DECREMENTER = 22, DECREMENTER_RELOAD = 54, TIMER_STATUS = 336, TIMER_CONTROL = 340 };
enum { HAS_EXPIRED = 0x08000000, INTERRUPTS_AND_RELOADS = 0x04400000 };

typedef void (*handler_t)(void);

extern handler_t __init_array_start[], __init_array_end[];
int main(int argc, char **argv);

static volatile handler_t timer_handler;

__attribute__((used)) void board_main(void)
{
    for (handler_t *constructor = __init_array_start; constructor < __init_array_end; constructor++)
        (*constructor)();
    exit(main(0, (char *[]){NULL}));
}

/* The machine takes no exit code. `tld run` reads it as this starts. */
__attribute__((section(".text.halt"), noreturn, noipa)) void _exit(int status)
{
    (void)status;
    PINS_DIRECTION = POWER_OFF_PIN;
    PINS_DATA = POWER_OFF_PIN;
    for (;;) {
    }
}

int putchar(int byte)
{
    while (!(UART_STATUS & UART_IDLE)) {
    }
    UART_DATA = (uint8_t)byte;
    return (uint8_t)byte;
}

int getchar(void)
{
    while (!(UART_STATUS & UART_RECEIVED)) {
    }
    return UART_DATA;
}

__attribute__((used)) void board_timer_interrupt(void)
{
    WRITE(TIMER_STATUS, HAS_EXPIRED);
    timer_handler();
}

void board_timer_start(unsigned period_ns, void (*handler)(void))
{
    unsigned ticks = period_ns / 5 * 2;
    timer_handler = handler;
    WRITE(DECREMENTER_RELOAD, ticks);
    WRITE(DECREMENTER, ticks);
    WRITE(TIMER_STATUS, HAS_EXPIRED);
    WRITE(TIMER_CONTROL, INTERRUPTS_AND_RELOADS);
}

void board_timer_stop(void)
{
    WRITE(TIMER_CONTROL, 0);
    WRITE(DECREMENTER, 0);
}

void board_idle(void)
{
    /* The e500 cores that have no FPU have no `wait` either. */
#ifndef _SOFT_FLOAT
    __asm__ volatile(".long 0x7C00007C" : : : "memory");
#endif
}

void board_reset(void)
{
    __asm__ volatile("sync" : : : "memory");
    RESET_CONTROL = RESET_REQUEST;
    for (;;) {
    }
}
