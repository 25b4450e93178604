/* The C library's variadic functions, given more than fits in registers. */
#include <stdio.h>

char text[64];
volatile int one = 1;

int main(void) {
  int first = 0, second = 0;
  int length = snprintf(text, sizeof text, "%d %d %d %d %d %d %d %d %d %s", one, 22, 3, 4, 5, 6, 7, 8, 9, "end");
  int found = sscanf(text, "%d %d", &first, &second);
  printf("%s|%d %d %d %d|%.1f %.1f %.1f %.1f %.1f %.1f %.1f %.1f %.1f\n", text, length, found, first, second, 1.5, 2.5,
         3.5, 4.5, 5.5, 6.5, 7.5, 8.5, 9.5);
  return 0;
}
