/* Allocations between two probes, so that those of the C library can be told apart. */
#include <stdlib.h>
#include <tld.h>

void *volatile block;

void allocate(void) {
  TLD_PROBE(test, begin, INFO);
  block = malloc(123);
  TLD_PROBE(test, got, INFO, block);
  free(block);
  block = calloc(7, 11);
  block = realloc(block, 4321);
  TLD_PROBE(test, end, INFO);
}
