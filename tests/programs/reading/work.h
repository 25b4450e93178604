#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>

enum colour { RED, GREEN = 5, BLUE = -2 };

struct point {
  int16_t x;
  unsigned low : 3;
  int high : 9;
  uint8_t grid[2][2];
};

/* The parameters' names are keywords in CTF. */
int64_t scalars(int8_t event, uint64_t stream, bool integer, enum colour trace, float align, double clock);
struct point mirror(struct point point);
int greet(const char *string);
int descend(int depth);
void escape(jmp_buf *to);
void on_tick(void);

/* Calls the traced functions above from another object. */
int step_down(int depth);
