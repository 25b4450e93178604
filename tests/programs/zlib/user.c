/* Compresses and expands some text in every way that zlib has. */
#include <stdio.h>
#include <string.h>

#include "zlib.h"

static unsigned char text[60000], packed[70000], unpacked[60000];

int main(void) {
  unsigned state = 1;
  for (size_t i = 0; i < sizeof text; i++) {
    state = state * 1103515245 + 12345;
    text[i] = "the quick brown fox "[(i + (state >> 29 == 0)) % 20];
  }
  for (int level = 0; level <= 9; level += 3) {
    uLongf packed_size = sizeof packed, size = sizeof unpacked;
    if (compress2(packed, &packed_size, text, sizeof text, level) != Z_OK ||
        uncompress(unpacked, &size, packed, packed_size) != Z_OK || memcmp(text, unpacked, sizeof text))
      return 1;
    printf("%d %lu %lx\n", level, packed_size, crc32(0, packed, packed_size));
  }
  return 0;
}
