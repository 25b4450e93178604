/* Leaves a small trace in RAM and on the console, for the fuzzers to start from. */
#include <stdio.h>
#include <tld.h>

#include "../tests/programs/reading/work.h"

int step_down(int depth) { return descend(depth - 1); }

static void print(void *context, const char *text, size_t length) { printf("%.*s", (int)length, text); }

int main(void) {
  struct point point = {-3, 5, -200, {{1, 2}, {3, 4}}};
  for (int i = 0; i < 8; i++) {
    scalars(i, 1, true, BLUE, 1.5f, -0.25);
    mirror(point);
    greet("hello");
    descend(2);
  }
  tld_dump(print, NULL);
  return 0;
}
