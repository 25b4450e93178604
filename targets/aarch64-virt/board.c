/* Start-up code, the console and board.h for QEMU's virt machine, which has a GICv2. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "../board.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define DISTRIBUTOR_CONTROL REGISTER(0x08000000)
#define DISTRIBUTOR_ENABLE REGISTER(0x08000100)
#define INTERFACE_CONTROL REGISTER(0x08010000)
#define INTERFACE_PRIORITY_MASK REGISTER(0x08010004)
#define INTERFACE_ACKNOWLEDGE REGISTER(0x0801000C)
#define INTERFACE_END REGISTER(0x08010010)
#define UART_DATA REGISTER(0x09000000)
#define UART_FLAGS REGISTER(0x09000018)
#define UART_CONTROL REGISTER(0x09000030)

#define WRITE(name, value) __asm__ volatile("msr " #name ", %0\n\tisb" : : "r"((uint64_t)(value)) : "memory")

enum { UART_EMPTY = 0x10, UART_FULL = 0x20, UART_ON = 0x301 };
enum { TIMER_INTERRUPT = 27, NS_PER_TICK = 16 };
enum { SEMIHOSTING_EXIT = 0x18, APPLICATION_EXIT = 0x20026 };

typedef void (*handler_t)(void);

extern handler_t __init_array_start[], __init_array_end[];
int main(int argc, char **argv);

static volatile handler_t timer_handler;
static volatile unsigned timer_period;

__attribute__((used)) void board_main(void)
{
    UART_CONTROL = UART_ON;
    for (handler_t *constructor = __init_array_start; constructor < __init_array_end; constructor++)
        (*constructor)();
    exit(main(0, (char *[]){NULL}));
}

__attribute__((section(".text.halt"), noreturn)) void _exit(int status)
{
    uint64_t reason[] = {APPLICATION_EXIT, (uint8_t)status};
    for (;;) {
        register uint64_t operation __asm__("x0") = SEMIHOSTING_EXIT, *block __asm__("x1") = reason;
        __asm__ volatile("hlt 0xF000" : "+r"(operation) : "r"(block) : "memory");
    }
}

int putchar(int byte)
{
    while (UART_FLAGS & UART_FULL) {
    }
    UART_DATA = (uint8_t)byte;
    return (uint8_t)byte;
}

int getchar(void)
{
    while (UART_FLAGS & UART_EMPTY) {
    }
    return (uint8_t)UART_DATA;
}

__attribute__((used)) void board_timer_interrupt(void)
{
    uint32_t number = INTERFACE_ACKNOWLEDGE;
    if (number == TIMER_INTERRUPT) {
        WRITE(cntv_tval_el0, timer_period);
        timer_handler();
        INTERFACE_END = number;
    }
}

void board_timer_start(unsigned period_ns, void (*handler)(void))
{
    timer_handler = handler;
    timer_period = period_ns / NS_PER_TICK;
    DISTRIBUTOR_ENABLE = 1 << TIMER_INTERRUPT;
    DISTRIBUTOR_CONTROL = 1;
    INTERFACE_PRIORITY_MASK = 0xFF;
    INTERFACE_CONTROL = 1;
    WRITE(cntv_tval_el0, timer_period);
    WRITE(cntv_ctl_el0, 1);
}

void board_timer_stop(void)
{
    WRITE(cntv_ctl_el0, 0);
}

void board_idle(void)
{
    __asm__ volatile("wfi" : : : "memory");
}

void board_reset(void)
{
    for (;;) {
        /* QEMU answers this call of the PSCI itself. */
        register uint64_t system_reset __asm__("x0") = 0x84000009;
        __asm__ volatile("hvc 0" : "+r"(system_reset) : : "memory");
    }
}
