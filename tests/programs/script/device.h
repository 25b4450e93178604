/* Functions for scripts to watch. */
#include <stdint.h>

enum status { DONE, BUSY = 3, BROKEN = -1 };

enum status flash_write(unsigned block, const void *data, unsigned size);
int file_open(const char *path, uint8_t flags);
int64_t mix(int64_t a, int64_t b, int64_t c);
void *pool_take(unsigned size);
void pool_give(void *block);
void note(int key, int16_t value);
float scale(float value);
void milestone_sm_start(int id);
void milestone_read(int id);
void milestone_sm_finish(int id);
