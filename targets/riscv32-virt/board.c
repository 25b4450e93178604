/* Start-up code, picolibc's console, and board.h for QEMU's virt machine. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "../board.h"

#define FINISHER (*(volatile uint32_t *)0x00100000)
#define SOFTWARE_INTERRUPT ((volatile uint32_t *)0x02000000)
#define TIME_COMPARE ((volatile uint32_t (*)[2])0x02004000)
#define TIME ((volatile uint32_t *)0x0200BFF8)
#define UART_DATA (*(volatile uint8_t *)0x10000000)
#define UART_STATUS (*(volatile uint8_t *)0x10000005)

#define CSR_SET(name, bits) __asm__ volatile("csrs " #name ", %0" : : "r"(bits) : "memory")
#define CSR_CLEAR(name, bits) __asm__ volatile("csrc " #name ", %0" : : "r"(bits) : "memory")

enum { FINISH_FAIL = 0x3333, FINISH_PASS = 0x5555, FINISH_RESET = 0x7777 };
enum { UART_RECEIVED = 0x01, UART_IDLE = 0x20 };
enum { MSTATUS_MIE = 0x08, MIE_SOFTWARE = 0x08, MIE_TIMER = 0x80 };
enum { NS_PER_TICK = 100 };

typedef void (*handler_t)(void);

extern handler_t __init_array_start[], __init_array_end[];
int main(int argc, char **argv);

static struct {
    handler_t handler;
    unsigned period;
} timers[2];
static volatile handler_t second_entry;

static int put(char byte, FILE *file)
{
    (void)file;
    while (!(UART_STATUS & UART_IDLE)) {
    }
    UART_DATA = byte;
    return (uint8_t)byte;
}

static int get(FILE *file)
{
    (void)file;
    while (!(UART_STATUS & UART_RECEIVED)) {
    }
    return UART_DATA;
}

static FILE console = FDEV_SETUP_STREAM(put, get, NULL, _FDEV_SETUP_RW);
FILE *const stdin = &console, *const stdout = &console, *const stderr = &console;

static unsigned hart(void)
{
    unsigned id;
    __asm__("csrr %0, mhartid" : "=r"(id));
    return id;
}

__attribute__((used)) void board_main(void)
{
    for (handler_t *constructor = __init_array_start; constructor < __init_array_end; constructor++)
        (*constructor)();
    exit(main(0, (char *[]){NULL}));
}

__attribute__((used)) void board_second_hart(void)
{
    /* Until it is called, memory may not be ready. */
    CSR_SET(mie, MIE_SOFTWARE);
    while (!SOFTWARE_INTERRUPT[1])
        board_idle();
    SOFTWARE_INTERRUPT[1] = 0;
    CSR_CLEAR(mie, MIE_SOFTWARE);
    second_entry();
}

void board_start_second_hart(void (*entry)(void))
{
    second_entry = entry;
    __asm__ volatile("fence" : : : "memory");
    SOFTWARE_INTERRUPT[1] = 1;
}

__attribute__((section(".text.halt"))) void _exit(int status)
{
    for (;;)
        FINISHER = status ? (uint32_t)status << 16 | FINISH_FAIL : FINISH_PASS;
}

int getpid(void)
{
    return 1;
}

int kill(int process, int signal)
{
    (void)process;
    _exit(128 + signal);
}

static void arm_timer(void)
{
    uint32_t high, low;
    do {
        high = TIME[1];
        low = TIME[0];
    } while (high != TIME[1]);
    uint64_t next = ((uint64_t)high << 32 | low) + timers[hart()].period;
    volatile uint32_t *compare = TIME_COMPARE[hart()];
    /* No value on the way may lie in the past. */
    compare[1] = UINT32_MAX;
    compare[0] = (uint32_t)next;
    compare[1] = (uint32_t)(next >> 32);
}

__attribute__((used)) void board_timer_interrupt(void)
{
    arm_timer();
    timers[hart()].handler();
}

void board_timer_start(unsigned period_ns, void (*handler)(void))
{
    timers[hart()].handler = handler;
    timers[hart()].period = period_ns / NS_PER_TICK;
    arm_timer();
    CSR_SET(mie, MIE_TIMER);
    CSR_SET(mstatus, MSTATUS_MIE);
}

void board_timer_stop(void)
{
    CSR_CLEAR(mie, MIE_TIMER);
}

void board_idle(void)
{
    __asm__ volatile("wfi" : : : "memory");
}

void board_reset(void)
{
    __asm__ volatile("fence" : : : "memory");
    FINISHER = FINISH_RESET;
    for (;;) {
    }
}
