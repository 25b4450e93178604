#include "traced.h"

int add(int left, int right) { return left + right; }

void note(const char *text, unsigned long long wide, bool flag) { (void)text, (void)wide, (void)flag; }

short weigh(struct huge huge) { return (short)-huge.bytes[0]; }
