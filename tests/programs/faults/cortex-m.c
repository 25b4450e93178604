/* Faults in a task on the process stack, or on the main one, with a handler that has called on
 * before it hangs. For a model of a debug port, it leaves its registers at the end of RAM. */
#include <stdint.h>
#include <stdio.h>

#define SYSTEM(offset) (*(volatile uint32_t *)(0xE000ED00u + (offset)))
enum { VTOR = 0x08, CCR = 0x14, SHCSR = 0x24, CFSR = 0x28 };

static void (*vectors[64])(void) __attribute__((aligned(256)));
static uint64_t task_stack[128];
static volatile int zero, sink;

__attribute__((noipa)) void hang(void) {
#ifdef MODEL
  volatile uint32_t *core = (uint32_t *)MODEL;
  for (int word = 0; word < 5; word++) core[32 + word] = SYSTEM(CFSR + 4 * word);
  puts("faulted");
  fflush(stdout);
  __asm__ volatile("str r7, [%0, #28]; str sp, [%0, #52]; str lr, [%0, #56]; mov r0, pc; str r0, [%0, #60]\n"
                   "mrs r0, xpsr; str r0, [%0, #64]; mrs r0, psp; str r0, [%0, #72]" : : "r"(core) : "r0");
#endif
  while (!zero) {}
}

__attribute__((noipa)) void handler(void) {
  volatile int frame[9] = {0};
  hang();
  sink = frame[1];
}

__attribute__((noipa)) int work(void) {
#ifdef DIVIDES
  sink = sink / zero; /* divides */
  return 0;
#else
  return *(volatile int *)0xF0000010u; /* reads */
#endif
}

int main(void) {
  for (int number = 3; number <= 6; number++) vectors[number] = handler;
  SYSTEM(VTOR) = (uintptr_t)vectors;
  SYSTEM(CCR) |= 1 << 4;
  SYSTEM(SHCSR) |= 7 << 16;
  if (IN_TASK) __asm__ volatile("msr psp, %0; msr control, %1; isb" : : "r"(task_stack + 100), "r"(2));
  sink = work();
  return 0;
}
