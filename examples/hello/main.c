/* The smallest thing worth tracing: see the README. */
#include <stdio.h>

int sum_list(const char *list);

int main(void) {
  printf("%d\n", sum_list("12,-5,35"));
  return 0;
}
