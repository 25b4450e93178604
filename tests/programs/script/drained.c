/* Drains while it records, and then after each of two stops. */
#include "../boards/drain.h"

int add(int a, int b);

int main(void) {
  add(1, 0);
  add(2, 0);
  drain_all();
  puts("running");
  tld_stop();
  drain_all();
  puts("stopped");
  tld_resume();
  add(3, 0);
  tld_stop();
  drain_all();
  return 0;
}
