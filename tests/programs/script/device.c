#include "device.h"

enum status flash_write(unsigned block, const void *data, unsigned size) {
  for (volatile unsigned done = 0; done < size; ++done) {}
  return !data ? BROKEN : block % 5 == 4 ? BUSY : DONE;
}

/* It spoils its argument, as a function that frees it would. */
int file_open(const char *path, uint8_t flags) {
  if (path && flags == 255) *(char *)path = '!';
  return path ? flags : -1;
}

int64_t mix(int64_t a, int64_t b, int64_t c) { return a ^ b ^ c; }

/* Addresses that are the same in every run. */
void *pool_take(unsigned size) {
  static uintptr_t next = 0x1000;
  return size > 1000 ? 0 : (void *)((next += size) - size);
}

void pool_give(void *block) { (void)block; }
void note(int key, int16_t value) { (void)key, (void)value; }
float scale(float value) { return value; }
void milestone_sm_start(int id) { (void)id; }
void milestone_read(int id) { (void)id; }
void milestone_sm_finish(int id) { (void)id; }
