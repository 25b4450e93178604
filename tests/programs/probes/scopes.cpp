// Probes in the C++ scopes that are hard on macros. It is compiled twice, with and without FIRST.
#include <tld.h>

enum class State : short { closed = -1, open = 1 };

inline int shared(int value) {
  TLD_PROBE(scopes, in_inline, INFO, value);
  return value + 1;
}

template <class T> __attribute__((noinline)) void measure(const T &item) {
  unsigned size = sizeof item;
  TLD_PROBE(scopes, in_template, INFO, size);
}

#ifdef FIRST
void second();

namespace {
struct Door {
  State state = State::closed;
  ~Door() { TLD_PROBE(scopes, in_destructor, INFO, state, nullptr); }
};
}

int main() {
  Door door;
  const int &answer = shared(41);
  measure('c');
  [&] { TLD_PROBE(scopes, in_lambda, INFO, answer); }();
  second();
}
#else
void second() {
  measure('c');
  measure(1.0);
  shared(1);
}

void never_called() { TLD_PROBE(scopes, dead, INFO); }
#endif
