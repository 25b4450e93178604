#include <stdlib.h>

__attribute__((noinline)) int sum_add(int total, int next) {
  return total + next;
}

int sum_list(const char *list) {
  int total = 0;
  for (char *end; *list; list = *end ? end + 1 : end) {
    total = sum_add(total, (int)strtol(list, &end, 10));
  }
  return total;
}
