/* A timer calls the same function as the loop that it interrupts. */
#include <board.h>
#include <stdio.h>

#include "device.h"

static volatile int ticks;

static void tick(void) {
  note(ticks++ % 3, 1);
}

int main(void) {
  int rounds = 0;
  board_timer_start(53000, tick);
  while (ticks < 300) note(rounds++ % 3, 0);
  board_timer_stop();
  printf("calls  0  %d\ncalls  1  %d\n", rounds, ticks);
  return 0;
}
