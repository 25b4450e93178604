#include "work.h"

int64_t scalars(int8_t event, uint64_t stream, bool integer, enum colour trace, float align, double clock) {
  return event * INT64_C(0x100000000);
}

struct point mirror(struct point point) {
  point.x = -point.x;
  return point;
}

int greet(const char *string) { return string[0]; }

int descend(int depth) { return depth ? step_down(depth) + 1 : 0; }

void escape(jmp_buf *to) {
  if (to) longjmp(*to, 1);
}

void on_tick(void) { __asm__ volatile(""); }
