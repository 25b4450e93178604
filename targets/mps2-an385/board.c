/* Start-up code and board.h for the MPS2 AN385. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "../board.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define UART_CONTROL REGISTER(0x40004008)
#define UART_DIVIDER REGISTER(0x40004010)
#define SYSTICK_CONTROL REGISTER(0xE000E010)
#define SYSTICK_RELOAD REGISTER(0xE000E014)
#define SYSTICK_VALUE REGISTER(0xE000E018)
#define RESET_CONTROL REGISTER(0xE000ED0C)
#define SYSTICK_PRIORITY (*(volatile uint8_t *)0xE000ED23)

enum { NS_PER_TICK = 40, TIMER1_IRQ = 9 };

typedef void (*handler_t)(void);

extern uint32_t __data_load[], __data_start[], __data_end[], __bss_start[], __bss_end[];
extern handler_t __init_array_start[], __init_array_end[];
extern char __stack_top[];
int main(int argc, char **argv);

static handler_t timer_handler;

/* `tld run` sees that the CPU stays in a fault handler, and says which. */
__attribute__((section(".text.halt"))) static void halt(void)
{
    for (;;) {
    }
}

/* A program may define these itself. */
void NMI_Handler(void) __attribute__((weak, alias("halt")));
void HardFault_Handler(void) __attribute__((weak, alias("halt")));
void TIMER1_Handler(void) __attribute__((weak, alias("halt")));

#ifdef BOARD_HAS_KERNEL
void SVC_Handler(void), PendSV_Handler(void), SysTick_Handler(void);
#else
static void on_systick(void)
{
    timer_handler();
}
#endif

void Reset_Handler(void)
{
    /* Volatile, or these become calls of memcpy and memset, which may be traced. */
    const uint32_t *from = __data_load;
    for (volatile uint32_t *to = __data_start; to < __data_end; to++)
        *to = *from++;
    for (volatile uint32_t *to = __bss_start; to < __bss_end; to++)
        *to = 0;

    UART_DIVIDER = 16;
    UART_CONTROL = 3;
    setvbuf(stdout, NULL, _IONBF, 0);
    for (handler_t *constructor = __init_array_start; constructor < __init_array_end; constructor++)
        (*constructor)();
    exit(main(0, (char *[]){NULL}));
}

__attribute__((section(".vectors"), used)) static const handler_t vectors[48] = {
    [0] = (handler_t)(uintptr_t)__stack_top,
    [1] = Reset_Handler,
    [2] = NMI_Handler,
    [3] = HardFault_Handler,
#ifdef BOARD_HAS_KERNEL
    [11] = SVC_Handler,
    [14] = PendSV_Handler,
    [15] = SysTick_Handler,
#else
    [15] = on_systick,
#endif
    [16 + TIMER1_IRQ] = TIMER1_Handler,
};

__attribute__((section(".text.halt"))) void _exit(int status)
{
    enum { SYS_EXIT_EXTENDED = 0x20, APPLICATION_EXIT = 0x20026 };
    uint32_t reason[] = {APPLICATION_EXIT, (uint32_t)status};
    register uint32_t operation __asm__("r0") = SYS_EXIT_EXTENDED;
    register uint32_t *argument __asm__("r1") = reason;
    for (;;)
        __asm__ volatile("bkpt 0xab" : : "r"(operation), "r"(argument) : "memory");
}

void board_timer_start(unsigned period_ns, void (*handler)(void))
{
    timer_handler = handler;
    /* The lowest priority, so that any other interrupt nests in this one. */
    SYSTICK_PRIORITY = 0xFF;
    SYSTICK_RELOAD = period_ns / NS_PER_TICK - 1;
    SYSTICK_VALUE = 0;
    __asm__ volatile("" : : : "memory");
    SYSTICK_CONTROL = 7;
}

void board_timer_stop(void)
{
    SYSTICK_CONTROL = 4;
    __asm__ volatile("dsb; isb" : : : "memory");
}

void board_idle(void)
{
    __asm__ volatile("wfi" : : : "memory");
}

void board_reset(void)
{
    __asm__ volatile("dsb" : : : "memory");
    RESET_CONTROL = 0x05FA0004;
    for (;;) {
    }
}
