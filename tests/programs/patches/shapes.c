/* Functions whose entries and exits are awkward to patch. Those named `t_` take and return
 * unsigned words by the plain calling convention, so that a log of the registers shows their values. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __clang__
#define PLAIN __attribute__((noinline, used))
#else
#define PLAIN __attribute__((noipa))
#endif
#define OPAQUE(value) ({ unsigned hidden = (value); __asm__ volatile("" : "+r"(hidden)); hidden; })

static volatile unsigned sink, countdown;

PLAIN void t_empty(void) { __asm__ volatile(""); }
PLAIN unsigned t_same(unsigned a) { return OPAQUE(a); }
PLAIN unsigned t_add(unsigned a, unsigned b) { return a + b; }
PLAIN unsigned t_global(void) { return sink; }
PLAIN unsigned t_constant(unsigned a) { return a ? 0x12345678 : 0x9abcdef1; }
PLAIN unsigned t_early(unsigned a, unsigned b) {
  if (a == 0) return b;
  sink = a;
  return a > b ? a - b : t_add(a, b) + 1;
}

/* The loop starts at the first instruction. */
PLAIN void t_wait(volatile unsigned *count) {
  while (--*count) {}
}

PLAIN unsigned t_tail(unsigned a) { return t_add(a, 7); }
PLAIN unsigned t_maybe_tail(unsigned a) { return a & 1 ? t_same(a) : a; }
PLAIN unsigned t_through(unsigned a, unsigned (*function)(unsigned)) { return function(a + 1); }
PLAIN unsigned t_odd(unsigned n);
PLAIN unsigned t_even(unsigned n) { return n == 0 ? 1 : t_odd(n - 1); }
PLAIN unsigned t_odd(unsigned n) { return n == 0 ? 0 : t_even(n - 1); }
PLAIN unsigned t_fibonacci(unsigned n) { return n < 2 ? n : t_fibonacci(n - 1) + OPAQUE(t_fibonacci(n - 2)); }

PLAIN unsigned t_switch(unsigned which, unsigned a) {
  switch (which) {
  case 0: return a;
  case 1: sink = a; /* fall through */
  case 2: return a * 3;
  case 3: return t_add(a, a);
  case 4: a ^= sink; /* fall through */
  case 5: break;
  case 6: return t_same(a) - 1;
  case 8: return a >> 2;
  default: return 99;
  }
  return a + 1;
}

/* A jump table and an indirect tail call in one function. */
PLAIN unsigned t_dispatch(unsigned which, unsigned (*function)(unsigned)) {
  switch (which) {
  case 0: sink += 3; break;
  case 1: sink ^= 5; break;
  case 2: sink <<= 1; break;
  case 3: return sink;
  case 4: sink -= 9; break;
  case 5: sink |= 64; break;
  }
  return function(which);
}

PLAIN unsigned t_threaded(unsigned steps) {
  static const void *const labels[] = {&&add, &&twice, &&done};
  unsigned value = 1;
  goto *labels[steps % 2];
add:
  value += 3;
twice:
  value *= 2;
  goto *labels[steps-- ? steps % 2 : 2];
done:
  return value;
}

__attribute__((cold, noinline)) void t_rare(unsigned a) { sink = OPAQUE(a); }
PLAIN unsigned t_cold(unsigned a) {
  if (a == 3) {
    t_rare(a);
    return t_same(a) + sink;
  }
  return a + 2;
}

PLAIN unsigned t_many(unsigned a, unsigned b, unsigned c, unsigned d, unsigned e, unsigned f, unsigned g,
                      unsigned h, unsigned i) {
  return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i;
}

PLAIN unsigned t_variadic(unsigned count, ...) {
  unsigned sum = 0;
  va_list rest;
  va_start(rest, count);
  while (count--) sum += va_arg(rest, unsigned);
  va_end(rest);
  return sum;
}

PLAIN unsigned t_alloca(unsigned count) {
  volatile char room[count + 1];
  room[count] = (char)count;
  return t_same(room[count]);
}

PLAIN float scale(float a) { return a * 1.7f; }
PLAIN double blend(double a, float b, int c) { return a * 0.3 + scale(b) - c; }

/* Its caller may keep values in registers that the calling convention lets it change. */
static __attribute__((noinline)) unsigned frugal(unsigned a, unsigned unused) { return a ^ 0x55; }

static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

int main(void) {
  int numbers[] = {5, 3, 9, 1, 7, 2, 8, 6, 4};
  unsigned sum = 0;
  char text[32];
  t_empty();
  countdown = 25;
  t_wait(&countdown);
  for (unsigned i = 0; i < OPAQUE(10); i++) {
    unsigned kept = OPAQUE(i * 11), also = OPAQUE(i + 5);
    sum += frugal(i, 0) + kept * also;
    sum += t_same(i);
    sum += t_constant(i % 2);
    sum += t_early(i, 4);
    sum += t_tail(i);
    sum += t_maybe_tail(i);
    sum += t_through(i, t_tail);
    sum += t_switch(i, i + 20);
    sum += t_dispatch(i, t_same);
    sum += t_cold(i);
    sum += t_global();
  }
  sum += t_even(7);
  sum += t_fibonacci(5);
  sum += t_threaded(5);
  sum += t_many(1, 2, 3, 4, 5, 6, 7, 8, 9);
  sum += t_variadic(5, 1, 2, 3, 4, 5);
  sum += t_alloca(13);
  sum += (unsigned)(100 * blend(2.5, 1.25f, 1));
#if !defined __sparc__ && !defined __powerpc__ && !defined __aarch64__ /* Their library lacks it. */
  qsort(numbers, 9, sizeof *numbers, compare);
#endif
  snprintf(text, sizeof text, "%d %x %s", numbers[4] + compare(numbers, numbers + 1), sum, "done");
  printf("%s %u\n", text, (unsigned)strlen(text));
  return 0;
}
