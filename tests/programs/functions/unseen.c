/* One function for each reason that calls go unseen. */
#include <stdio.h>

volatile int sink;

static __attribute__((noinline)) int lib_private(int x) { return sink = x; }
static inline int lib_helper(int x) { return sink += x; }
int lib_small(int x) { return sink ^= x; }
static __attribute__((noinline)) int lib_constant(int x, int mode) { return sink = mode ? x * sink : 0; }
__attribute__((noinline)) int lib_whole(int x) { return sink -= x; }
int lib_unused(int x) { return x + 9; }
int (*volatile keep)(int) = lib_small;
int lib_opaque();

int main(int argc, char **argv) {
  (void)argv;
  int sum = lib_private(argc) + lib_helper(argc) + lib_small(argc) + lib_whole(argc);
  printf("%d\n", sum + lib_constant(argc, 3) + lib_constant(sum, 3) + lib_opaque(2) + keep(1));
  return 0;
}
