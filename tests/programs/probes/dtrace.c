/* Written for SystemTap's header, with no thought of tld. */
#define SDT_USE_VARIADIC
#include <sys/sdt.h>

#define PROVIDER legacy

int main(void) {
  int fd = -3;
  unsigned size = 512;
  DTRACE_PROBE(legacy, begin);
  DTRACE_PROBE2(PROVIDER, read__done, fd, size);
  STAP_PROBE12(legacy, many, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12);
  STAP_PROBEV(legacy, any, size);
  return 0;
}
