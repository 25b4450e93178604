/* The least that any tracer on x86-64 must do for a call: read the time twice. */
int f(int a, int b) {
  __builtin_ia32_rdtsc();
  __builtin_ia32_rdtsc();
  return a + b;
}

void never(void) {}
