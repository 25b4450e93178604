/* Every kind of argument, in C and in C++. */
#include <stdint.h>
#include <stdio.h>
#include <tld.h>

#define DEBUG 1

enum colour { RED, GREEN };

struct packet {
  unsigned kind : 3;
  int length;
  char tag[4];
};

static int counter;

static int next(void) { return ++counter; }

int main(void) {
  int8_t tiny = -8;
  uint8_t byte = 200;
  int16_t small = -1600;
  uint16_t port = 65000;
  int32_t offset = -320000;
  uint32_t mask = 4000000000u;
  int64_t debt = -6400000000000;
  uint64_t total = 18000000000000000000u;
  bool ready = true;
  float ratio = 1.5f;
  double mean = -2.25;
  void *address = (void *)0x1234;
  const char *path = "/index";
  const volatile enum colour colour = GREEN;
  struct packet packet = {5, 17, "abc"}, *last = &packet;

  TLD_PROBE(demo, nothing, EMERG);
  TLD_PROBE(demo, twelve, MODULE, tiny, byte, small, port, offset, mask, debt, total, ready, ratio, mean,
            address);
  TLD_PROBE(demo, text, DEBUG, path, "100% \"{a|b}\", $0\n", packet.tag);
  TLD_PROBE(http-client, members, debug_unit, packet.kind, (long)last->length, colour, offset % 7);
  TLD_PROBE(linux, order, 7, next(), next());
  printf("%d\n", counter);
  return 0;
}
