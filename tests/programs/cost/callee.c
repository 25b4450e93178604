/* What is traced. The others are there to show what each further shim adds. */
#define DEFINE(name) int name(int a, int b) { return a + b; }

DEFINE(f)
DEFINE(more1) DEFINE(more2) DEFINE(more3) DEFINE(more4)
DEFINE(more5) DEFINE(more6) DEFINE(more7) DEFINE(more8)

void never(void) {}
void say(const char *text) { __asm__ volatile("" : : "r"(text) : "memory"); }
