/* Each way in which a shim records a value. */
#include <stdio.h>

#define APART __attribute__((noipa))

struct pair { signed char small; float real; };
struct large { int numbers[300]; };
struct odd { char letters[3]; };

APART void value_start(void) {}
APART signed char value_small(signed char a, unsigned short b, _Bool c) { return c ? a : b; }
APART double value_real(float a, long long b, double c) { return b ? c : a; }
APART const char *value_text(const char *a, int which, const char *b) { return which ? b : a; }
APART struct pair value_pair(struct odd a, struct pair b) { b.small = a.letters[2]; return b; }
APART int value_large(struct large a) { return a.numbers[299]; }

int main(void) {
  static const struct large large = {{1, 2, [299] = 3}};
  value_small(1, 2, 0);
  value_start();
  printf("%d\n", value_small(-3, 65535, 1));
  printf("%d\n", value_real(1.5f, -1, 2.25) == 2.25);
  printf("%s\n", value_text(NULL, 1, "longer than is kept"));
  printf("%d\n", value_pair((struct odd){{1, 2, 3}}, (struct pair){0, 0.5f}).small);
  printf("%d\n", value_large(large));
  return 0;
}
