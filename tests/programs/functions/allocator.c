/* Its own allocator, whose calloc calls malloc and memset, and sets errno. */
#include <errno.h>
#include <stddef.h>
#include <string.h>

static _Alignas(16) char pool[1 << 20];
static size_t used;

__attribute__((noinline)) void *malloc(size_t size) {
  if (size > sizeof pool - used) {
    errno = ENOMEM;
    return NULL;
  }
  used += (size + 15) / 16 * 16;
  return pool + used - (size + 15) / 16 * 16;
}

void *calloc(size_t count, size_t size) {
  void *block = malloc(count * size);
  return block ? memset(block, 0, count * size) : NULL;
}

void free(void *block) { (void)block; }
