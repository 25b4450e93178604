/* A little of everything that a view must show: types, strings, recursion, a jump, an interrupt. */
#include <board.h>

#include "work.h"

static volatile bool ticked;

static void tick(void) {
  if (!ticked) on_tick();
  ticked = true;
}

int step_down(int depth) {
  static jmp_buf landing;
  if (depth == 1 && !setjmp(landing)) escape(&landing);
  return descend(depth - 1);
}

int main(void) {
  struct point point = {-3, 5, -200, {{1, 2}, {3, 4}}};
  scalars(-7, UINT64_MAX, true, BLUE, 1.5f, -0.25);
  mirror(point);
  greet("say \"hi\"\n<script>\033[2J");
  descend(2);
  board_timer_start(100000, tick);
  while (!ticked) board_idle();
  board_timer_stop();
#ifdef FLOOD
  for (int i = 0; i < FLOOD; i++) greet(i < FLOOD - 5 ? "again" : "");
#endif
  return 0;
}
