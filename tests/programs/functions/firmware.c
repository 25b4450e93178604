/* A whole Cortex-M firmware: start-up code that calls functions, interrupts, and two tasks. */
#include <stdint.h>
#include <string.h>

#define APART __attribute__((noinline, noclone))
#define INTERRUPT_CONTROL (*(volatile uint32_t *)0xE000ED04)
enum { PEND_SYSTICK = 1 << 26, PEND_SV = 1 << 28 };

extern char __data_load[], __data_start[], __data_end[], __bss_start[], __bss_end[], __stack_top[];
int main(void);

volatile int ticks, visits, seed = 40;
volatile uint32_t stacked;
void *home_stack, *task_stack;
static uint32_t stack[256];

APART void spoil_ram(char *from, char *to) {
  while (from < to)
    *(volatile char *)from++ = 0x5A;
}

/* Real RAM holds anything at first. */
APART void SystemInit(void) { spoil_ram((char *)0x20000000, (char *)0x20020000); }

APART void leave(int status) {
  uint32_t reason[] = {0x20026, (uint32_t)status};
  register uint32_t operation __asm__("r0") = 0x20;
  register uint32_t *argument __asm__("r1") = reason;
  __asm__ volatile("bkpt 0xab" : : "r"(operation), "r"(argument) : "memory");
}

void Reset_Handler(void) {
  SystemInit();
  memcpy(__data_start, __data_load, __data_end - __data_start);
  memset(__bss_start, 0, __bss_end - __bss_start);
  leave(main());
}

void HardFault_Handler(void) { leave(99); }
__attribute__((interrupt)) void SysTick_Handler(void) { ticks++; }
APART void on_service(uint32_t *frame) { stacked = frame[0]; }

__attribute__((naked)) void SVC_Handler(void) { __asm__("mov r0, sp\n b on_service"); }

__attribute__((naked)) void switch_stack(void **save, void *next) {
  __asm__("push {r4-r11, lr}\n str sp, [r0]\n mov sp, r1\n pop {r4-r11, pc}");
}

/* Not naked, but a shim's frame would be in its way all the same. */
APART void set_stack(void *top) { __asm__ volatile("msr msp, %0" : : "r"(top)); }

APART int count(int step) { return visits += step; }

void task(void) {
  for (;;) {
    count(1);
    switch_stack(&task_stack, home_stack);
  }
}

int main(void) {
  register uint32_t first __asm__("r0") = 2;
  __asm__ volatile("svc 0" : : "r"(first) : "memory");
  INTERRUPT_CONTROL = PEND_SYSTICK;
  __asm__ volatile("dsb; isb" : : : "memory");
  memset(stack, 0, seed);
  stack[255] = (uint32_t)task;
  switch_stack(&home_stack, &stack[247]);
  switch_stack(&home_stack, task_stack);
  return seed + ticks + visits + stacked;
}

__attribute__((section(".vectors"), used)) static const void *const vectors[16] = {
    __stack_top, Reset_Handler, [3] = HardFault_Handler, [11] = SVC_Handler, [15] = SysTick_Handler,
};
