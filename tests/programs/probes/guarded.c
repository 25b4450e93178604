/* Returns how often it prepared a probe's arguments. */
#include <tld.h>

#include "app.h"

static int prepared;

static __attribute__((noinline)) void serve(int id) {
  if (APP_START_ENABLED()) {
    ++prepared;
    APP_START(id);
  }
  if (APP_DONE_ENABLED()) {
    ++prepared;
    APP_DONE(id);
  }
}

int main(void) {
  serve(0);
  tld_enable("app:done", TLD_ALL_LEVELS);
  serve(1);
  tld_disable("app:done", TLD_ALL_LEVELS);
  serve(2);
  return prepared;
}
