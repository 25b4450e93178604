/* Calls generated functions, round after round, until enough interrupts have arrived among them. */
#include <board.h>
#include <stdint.h>
#include <stdio.h>

extern char cells[];
void call_all(void);
void on_timer(void);

#ifdef NO_TIMER
#define board_timer_start(period, handler) handler()
#define board_timer_stop()
#define board_idle()
#endif

volatile uint32_t hash, never, ticks;

void observe(const void *place) {
  __asm__ volatile("" : : "r"(place) : "memory");
}

int main(void) {
  unsigned rounds = 0;
#if defined(__ARM_FP) && __ARM_ARCH_PROFILE == 'M'
  *(volatile uint32_t *)0xE000ED88 = 15 << 20;
#elif defined(__riscv_flen)
  __asm__ volatile("csrs mstatus, %0" : : "r"(1 << 13));
#endif
  board_timer_start(50000, on_timer);
  do {
    hash = 0;
    call_all();
  } while (++rounds < 6 && ticks < 20);
  while (!ticks) board_idle();
  board_timer_stop();
  printf("%u\n%u\n%lx\n", (unsigned)hash, rounds, (unsigned long)(uintptr_t)cells);
  return 0;
}
