/* Two CPUs call the same function. */
#include <board.h>

#include "device.h"

static volatile int is_done;

static void work(void) {
  for (int round = 0; round < 20000; ++round) note(round % 1000, 1);
}

static void second(void) {
  work();
  is_done = 1;
  for (;;) board_idle();
}

int main(void) {
  board_start_second_hart(second);
  work();
  while (!is_done) {}
  return 0;
}
