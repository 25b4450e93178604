/* Global functions that a shim and a patch can both record, so that the two can be compared. */
#include <stdint.h>
#include <stdio.h>

struct pair {
  short low;
  signed char high;
};

unsigned open_file(const char *name, signed char mode);
uint64_t widen(unsigned char small, uint64_t large, struct pair pair);
int step(int count);
void finish(int code);

#ifdef CALLEES
unsigned open_file(const char *name, signed char mode) { return (unsigned)name[0] + (unsigned)mode; }
uint64_t widen(unsigned char small, uint64_t large, struct pair pair) {
#if defined(__riscv) || defined(__aarch64__)
  __asm__ volatile("" : : "m"(pair)); /* Or GCC's DWARF names a slot that is never filled. */
#endif
  return large + small + (uint64_t)pair.low;
}
int step(int count) { return count * 2; }
volatile int last;
void finish(int code) { last = code; }
#else
int main(void) {
  char name[] = "first";
  unsigned sum = 0;
  for (int round = 0; round < 3; round++) {
    sum += open_file(name, (signed char)-round);
    name[0]++;
    sum += (unsigned)step(round);
    sum += (unsigned)widen(200, 0x123456789ull, (struct pair){-2, -3});
    finish(round);
  }
  printf("%u\n", sum);
  return 0;
}
#endif
