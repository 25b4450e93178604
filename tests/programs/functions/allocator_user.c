#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

int main(void) {
  struct timespec now;
  char *block = calloc(3, 100);
  memcpy(block, "text", 5);
  clock_gettime(CLOCK_MONOTONIC, &now);
  /* Enough calls for the recorder to need more of its file. */
  for (int i = 0; i < 20000; i++) {
    errno = 0;
    if (malloc(1 << 30) || errno != ENOMEM)
      return 1;
  }
  return puts(block) < 0;
}
