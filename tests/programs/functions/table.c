/* Calls within one file: through a table, a tail call, an alias and recursion. */
#include <stdio.h>

#define APART __attribute__((noinline))

int same_twice(int (*candidate)(int));
int double_it(int x);

APART int twice(int x) { return 2 * x; }
int double_it(int x) __attribute__((alias("twice")));
APART int negate(int x) { return -x; }
APART int relay(int x) { return negate(x + 1); }

volatile int depth;
APART void descend(int levels) {
  if (levels)
    descend(levels - 1);
  depth++;
}

int (*volatile table[])(int) = {twice, negate, double_it};

int main(void) {
  volatile int one = 1;
  int sum = table[0](one);
  sum += table[1](one + 1);
  sum += relay(one + 2);
  descend(one);
  printf("%d %d %d %d\n", sum, depth, table[0] == table[2], same_twice(table[0]));
  return 0;
}
