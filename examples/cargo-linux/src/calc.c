/* A calculator for reverse Polish notation. */

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>

enum calc_operation { CALC_ADD = '+', CALC_SUBTRACT = '-', CALC_MULTIPLY = '*' };
enum { DEPTH = 16 };

struct calc_result {
  bool is_valid;
  double value;
};

__attribute__((noinline)) struct calc_result calc_apply(enum calc_operation operation, double a, double b) {
  switch (operation) {
  case CALC_ADD: return (struct calc_result){true, a + b};
  case CALC_SUBTRACT: return (struct calc_result){true, a - b};
  case CALC_MULTIPLY: return (struct calc_result){true, a * b};
  }
  return (struct calc_result){false, 0};
}

struct calc_result calc_evaluate(const char *text) {
  double stack[DEPTH] = {0};
  int depth = 0;
  while (*text) {
    if (*text == ' ') {
      text++;
    } else if (isdigit((unsigned char)*text) && depth < DEPTH) {
      char *end;
      stack[depth++] = strtod(text, &end);
      text = end;
    } else if (depth >= 2) {
      struct calc_result step = calc_apply(*text++, stack[depth - 2], stack[depth - 1]);
      if (!step.is_valid) return step;
      stack[--depth - 1] = step.value;
    } else {
      break;
    }
  }
  return (struct calc_result){!*text && depth == 1, stack[0]};
}
