#include <stdbool.h>

struct huge {
  unsigned char bytes[4400];
};

int add(int left, int right);
void note(const char *text, unsigned long long wide, bool flag);
short weigh(struct huge huge);
