/* Each call of `leaf` passes its own line. It is negative if the call site cannot be known. */
#define APART __attribute__((noinline, noipa))

int leaf(int line), hook(int line), near(int line), unused(int line);
static volatile int total;
int (*volatile pointer)(int) = hook;

__attribute__((noinline)) int near(int line) { total = line; return line & 1; }
int unused(int line) { return leaf(line) + leaf(line + 1) * leaf(line + 2); }

static inline __attribute__((always_inline)) void inner(void) {
  total += leaf(__LINE__);
}

APART int jumps(int x) {
  total = x;
  return leaf(__LINE__);
}

APART int jumps_twice(int x) { return jumps(x + 1); }

APART int jumps_either_way(int x) {
  if (x) return jumps(x);
  total = 0;
  return leaf(-__LINE__);
}

APART int jumps_through_pointer(void) { return pointer(__LINE__); }

int main(void) {
  total += leaf(__LINE__);
  inner();
  total += jumps(1);
  total += jumps_twice(1);
  total += jumps_either_way(0);
  total += pointer(__LINE__);
  total += jumps_through_pointer();
  total += near(__LINE__);
  total += near(__LINE__);
  total += leaf(__LINE__) + leaf(__LINE__);
  return 0;
}
