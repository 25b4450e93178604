#include <board.h>

void brief(unsigned turns), lengthy(unsigned turns), interrupted(unsigned turns), handler(unsigned turns);

static void tick(void) { handler(5000); }

int main(void) {
  for (int i = 0; i < 9; i++) brief(1);
  for (int i = 1; i <= 101; i++) lengthy(1 + 10000 * i);
  board_timer_start(100000, tick);
  interrupted(500000);
  board_timer_stop();
  return 0;
}
