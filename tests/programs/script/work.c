/* A run that is the same on every target. */
#include <stdio.h>
#include <stdlib.h>

#include "device.h"

void *volatile kept[3];

int main(void) {
  char name[] = "/tmp/made-here";
  uint32_t random = 1;

  file_open("/etc/motd", 1);
  file_open(name, 255);
  file_open(0, 2);
  file_open("/etc/motd", 3);
  for (unsigned block = 0; block < 10; ++block) flash_write(block, name, 3u << block);

  void *first = pool_take(16), *second = pool_take(32);
  pool_take(64);
  pool_give(second);
  pool_take(5000);
  pool_give(first);
  pool_take(8);

  for (int index = 0; index < 3; ++index) kept[index] = malloc(101 + index);
  free(kept[1]);

  for (int round = 0; round < 400; ++round) {
    random = random * 1664525u + 1013904223u;
    note((int)(random >> 27) - 16, (int16_t)(random >> 8));
  }
  mix(INT64_MIN, -1, INT64_MAX);
  mix(INT64_MAX, INT64_MAX, 5);
  mix(INT64_MAX, 1 << 20, -7);
  scale(2.5f);

  milestone_sm_start(7);
  milestone_sm_start(8);
  milestone_read(8);
  milestone_read(7);
  milestone_sm_finish(7);
  milestone_sm_finish(8);
  printf("%s\n", name);
  return 0;
}
