/* Prints the nanoseconds that CALLS calls of f take, which under `-icount shift=0` are
 * instructions, and the stack that they use. The ring has wrapped before the clock starts. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef CALLS
#define CALLS 20000
#endif
#ifndef WARM_UP
#define WARM_UP 2000
#endif

#ifdef SAME_OBJECT
__attribute__((noinline)) int f(int a, int b) { return a + b; }
#else
int f(int a, int b);
#endif
void never(void);

#if defined(__rtems__)
#include <rtems.h>
static uint32_t now(void) { return rtems_clock_get_uptime_nanoseconds(); }
#elif defined(__riscv)
static uint32_t now(void) {
  uint32_t cycles;
  __asm__ volatile("csrr %0, mcycle" : "=r"(cycles));
  return cycles;
}
#elif defined(__aarch64__)
static uint32_t now(void) {
  uint64_t ticks;
  __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks * 16;
}
#elif defined(__powerpc__)
static uint32_t now(void) {
  uint32_t ticks;
  __asm__ volatile("mfspr %0, 268" : "=r"(ticks));
  return ticks / 2 * 5;
}
#elif defined(__arm__) || defined(__sparc__)
/* A timer that the tracer leaves alone. It counts down. */
#ifdef __arm__
enum { VALUE = 1, RELOAD = 2, CONTROL = 0, START = 1, TICK_NS = 40 };
static volatile uint32_t *const timer = (uint32_t *)0x40001000;
#else
enum { VALUE = 0, RELOAD = 1, CONTROL = 2, START = 7, TICK_NS = 1000 };
static volatile uint32_t *const timer = (uint32_t *)0x80000310;
#endif
static uint32_t now(void) {
  if (!(timer[CONTROL] & 1)) {
    timer[RELOAD] = 0xffffffff;
    timer[CONTROL] = START;
  }
  return ~timer[VALUE] * TICK_NS;
}
#else
static uint32_t now(void) { return 0; }
#endif

#ifdef IN_TASK
#include "app.h"
#endif

#ifdef SWITCHING
/* Another task makes the even calls, so each entry is the first record after a switch. */
static volatile int next = -1;
static void take_turns(void *unused) {
  *(volatile uint32_t *)0xe000e010 = 0; /* A tick would give it a turn too many. */
  for (;;) {
    if (next >= 0) f(next, 7);
    taskYIELD();
  }
}
#define CALL(i) (next = i++, ({ taskYIELD(); }), f(i, 7))
#elif defined(INTERRUPTING)
/* The same for an interrupt. */
static volatile int next;
void TIMER1_Handler(void) { f(next, 7); }
static void interrupt(void) {
  *(volatile uint32_t *)0xe000e100 = *(volatile uint32_t *)0xe000e200 = 1 << 9;
  __asm__ volatile("dsb; isb" : : : "memory");
}
#define CALL(i) (next = i++, interrupt(), f(i, 7))
#elif defined(SAYING)
void say(const char *text);
static char text[1100];
#define CALL(i) (text[i % 1099] = 'a', say(text + i % 4), f(i, 7))
#else
#define CALL(i) f(i, 7)
#endif

__attribute__((noinline)) static int call(int count) {
  int sum = 0;
  for (int i = 0; i < count; i++) sum ^= CALL(i);
  return sum;
}

enum { PAINTED = 256, PAINT = 0x5a5a5a5a };

/* Paints the stack below the caller, and says how much of the last coat is gone. */
__attribute__((noinline)) static unsigned repaint(void) {
  volatile uint32_t words[PAINTED];
  unsigned clean = 0;
  __asm__ volatile("" : "=m"(words));
  while (clean < PAINTED && words[clean] == PAINT) clean++;
  for (unsigned i = 0; i < PAINTED; i++) words[i] = PAINT;
  return (PAINTED - clean) * 4;
}

static volatile int sink;

static int measure(void) {
  uint32_t start, elapsed;
  unsigned stack;
  if (sink) never();
  repaint();
  sink = call(WARM_UP);
  stack = repaint();
  start = now();
  sink = call(CALLS);
  elapsed = now() - start;
  printf("elapsed %lu stack %u\n", (unsigned long)elapsed, stack);
  return 0;
}

#ifdef IN_TASK
static void run(void *unused) { exit(measure()); }

int main(void) {
  spawn(run, "measuring", 1);
#ifdef SWITCHING
  spawn(take_turns, "taking turns", 1);
#endif
  start_scheduler();
}
#else
int main(void) { return measure(); }
#endif

#ifdef __rtems__
static void Init(rtems_task_argument unused) {
  int status = main();
  (void)unused;
#ifdef CHECK_RTEMS_TLD
  /* rtems-tld takes 15 words for each call. */
  extern volatile uint32_t __rtld_tbg_buffer_in;
  status = __rtld_tbg_buffer_in != 15 * (WARM_UP + CALLS);
#endif
  exit(status);
}

#define CONFIGURE_APPLICATION_NEEDS_CLOCK_DRIVER
#define CONFIGURE_APPLICATION_NEEDS_SIMPLE_CONSOLE_DRIVER
#define CONFIGURE_MAXIMUM_TASKS 1
#define CONFIGURE_INIT_TASK_ATTRIBUTES RTEMS_FLOATING_POINT
#define CONFIGURE_RTEMS_INIT_TASKS_TABLE
#define CONFIGURE_INIT
#include <rtems/confdefs.h>
#endif
