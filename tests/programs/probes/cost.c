/* Prints the instructions that a probe adds on RV32: to a function that makes other calls, and to a leaf. */
#include <stdio.h>
#include <tld.h>

#define OPAQUE __attribute__((noipa)) static
enum { CALLS = 10000 };

OPAQUE void other(void) {}

OPAQUE int caller(int a, int b) {
  other();
  return a + b;
}

OPAQUE int probed_caller(int a, int b) {
  other();
  TLD_PROBE(cost, add, INFO, a, b);
  return a + b;
}

OPAQUE int leaf(int a, int b) { return a + b; }

OPAQUE int probed_leaf(int a, int b) {
  TLD_PROBE(cost, add, INFO, a, b);
  return a + b;
}

OPAQUE unsigned instructions(int (*function)(int, int)) {
  unsigned start, end;
  __asm__ volatile("csrr %0, mcycle" : "=r"(start));
  for (int i = 0; i < CALLS; i++) function(i, 1);
  __asm__ volatile("csrr %0, mcycle" : "=r"(end));
  return (end - start + CALLS / 2) / CALLS;
}

int main(void) {
  printf("%u ", instructions(probed_caller) - instructions(caller));
  printf("%u\n", instructions(probed_leaf) - instructions(leaf));
  return 0;
}
