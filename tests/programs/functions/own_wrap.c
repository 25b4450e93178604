/* Linked with --wrap=malloc. */
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

void *__real_malloc(size_t size);
static volatile size_t asked;

void *__wrap_malloc(size_t size) {
  asked += size;
  return __real_malloc(size + 8);
}

int main(void) {
  void *volatile block = malloc(24);
  printf("%d %d\n", block != NULL, (int)asked);
  return 0;
}
