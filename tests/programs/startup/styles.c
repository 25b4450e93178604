/* Start-up code for a Cortex-M in the styles of several vendors, chosen with -DSTYLE. No symbol's
 * name says what it is for. Functions called early_* run before memory is ready, and late_* after. */
#include <stdint.h>
#include <string.h>

#define APART __attribute__((noinline, used))
enum { TABLE, LIBRARY, COUNTING_DOWN, ZEROS_FIRST };

extern uint32_t p1[], p2[], p3[], p4[], p5[], p6[];
extern const uint32_t q1[], q2[], q3[];
volatile int set = 5, unset[8];

APART __attribute__((noreturn)) void late_leave(int status);

#ifdef LOGS
/* As a kernel's syslog does when it prints a banner first of all. */
APART static void early_log(void) { (void)unset[3]; }
#endif

/* What it calls only to fail is no part of start-up. */
APART void early_inner(int rate) {
  if (*(volatile int *)0x40001008 == -1) late_leave(1);
  *(volatile int *)0x40001008 = rate;
}

APART void early_clock(void) {
  early_inner(8);
#ifdef LOGS
  if (LOGS) early_log();
#endif
  __asm__ volatile("");
}

APART static void early_between(void) { __asm__ volatile(""); }

APART void early_copy(const uint32_t *from, volatile uint32_t *to, uint32_t bytes) {
  for (uint32_t done = 0; done < bytes; done += 4) *to++ = *from++;
}

APART void early_fill(volatile uint32_t *to, uint32_t bytes) {
  for (uint32_t done = 0; done < bytes; done += 4) *to++ = 0;
}

/* It looks like an initialisation, as the array may be the first variable. */
APART void late_clear(int count) {
  while (count-- > 0) unset[count] = 0;
}

APART int late_work(void) {
#ifdef LOGS
  early_log();
#endif
  late_clear(set);
  return set + unset[7];
}

APART void late_leave(int status) {
  uint32_t reason[] = {0x20026, (uint32_t)status};
  register uint32_t operation __asm__("r0") = 0x20;
  register uint32_t *argument __asm__("r1") = reason;
  __asm__ volatile("bkpt 0xab" : : "r"(operation), "r"(argument) : "memory");
  for (;;) {}
}

void begin(void) {
  early_clock();
  if (STYLE == TABLE) {
    const uint32_t *row = q1;
    for (; row < q2; row += 3) early_copy((uint32_t *)row[0], (uint32_t *)row[1], row[2]);
    early_between();
    for (; row < q3; row += 2) early_fill((uint32_t *)row[0], row[1]);
  } else if (STYLE == LIBRARY) {
    memcpy(p2, p1, (size_t)((char *)p3 - (char *)p2));
    early_between();
    memset(p4, 0, (size_t)((char *)p5 - (char *)p4));
  } else if (STYLE == COUNTING_DOWN) {
    for (int left = p3 - p2; left-- > 0;) ((volatile uint32_t *)p2)[left] = p1[left];
    early_between();
    for (int left = p5 - p4; left-- > 0;) ((volatile uint32_t *)p4)[left] = 0;
  } else {
    early_fill(p4, (uint32_t)((char *)p5 - (char *)p4));
    early_between();
    early_copy(p1, p2, (uint32_t)((char *)p3 - (char *)p2));
  }
  late_leave(late_work());
}

__attribute__((section(".vectors"), used)) static const void *const vectors[16] = {p6, begin};
