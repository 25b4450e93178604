/* Calls that return twice, or never. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

static jmp_buf back;
int absent(int) __attribute__((weak));

__attribute__((noinline, noclone)) int maybe_jump(int value) {
  if (value)
    longjmp(back, value);
  return 0;
}

__attribute__((noinline, noclone, noreturn)) void finish(int code) { exit(code); }

int main(void) {
  volatile int round = 0;
  int value = setjmp(back);
  printf("%d %d\n", value, absent ? absent(1) : -1);
  if (round++ == 0) {
    printf("%d\n", maybe_jump(round - 1));
    maybe_jump(round + 6);
  }
  finish(value);
}
