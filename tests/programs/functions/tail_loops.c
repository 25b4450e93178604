/* Two loops of tail calls that would overflow any stack if they kept frames, and a layered driver. */
#include <stdio.h>

#define APART __attribute__((noinline))

typedef int handler(int left, int sum);
APART handler op_add, op_loop, op_ping, op_pong;
handler *volatile table[] = {op_add, op_loop};

int op_add(int left, int sum) { return table[1](left, sum + 2); }
int op_loop(int left, int sum) { return left ? table[0](left - 1, sum) : sum; }

int op_ping(int left, int sum) { return left ? op_pong(left - 1, sum + 1) : sum; }
int op_pong(int left, int sum) { return left ? op_ping(left - 1, sum + 3) : sum; }

APART static int untraced(int x) { return x + 1; }
int (*volatile lowest)(int) = untraced;
APART int layer_inner(int x) { return lowest(x * 2); }
int (*volatile inner)(int) = layer_inner;
APART int layer_outer(int x) { return inner(x + 1); }

int main(void) {
  printf("%d %d\n", table[0](STEPS, 0), op_ping(STEPS, 0));
  printf("%d\n", layer_outer(3));
  return 0;
}
