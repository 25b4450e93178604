/* A caller that keeps AVX registers across a call, and a callee with an over-aligned argument. */
#include <stdio.h>
#include <string.h>

typedef double quad __attribute__((vector_size(32)));
struct page { char bytes[4400]; } __attribute__((aligned(64)));

volatile quad source = {1, 2, 3, 4};
static struct page page;

__attribute__((noipa)) void fill(void) { memset(&page, 3, sizeof page); }
__attribute__((noinline, noclone)) int ends(struct page copy, int extra) {
  return copy.bytes[0] + copy.bytes[4399] + extra;
}

int main(int argc, char **argv) {
  (void)argv;
  fill();
  quad kept = source;
  int sum = ends(page, argc);
  kept *= sum;
  printf("%g %g %g %g\n", kept[0], kept[1], kept[2], kept[3]);
  return 0;
}
