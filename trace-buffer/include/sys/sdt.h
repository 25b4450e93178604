/* The probe macros of DTrace and SystemTap, as static probes of tld at the level DEFAULT.
 *
 * On x86-64 Linux they are USDT probes as well.
 *
 * SPDX-License-Identifier: BSD-2-Clause
 */
#ifndef TLD_SYS_SDT_H
#define TLD_SYS_SDT_H

#include "../tld/probe.h"

/* A header from `dtrace -h` asks for these: a counter for each probe, which tld and USDT tools raise. */
#if defined(_SDT_HAS_SEMAPHORES) && defined(__ELF__)
#define TLD_SEMAPHORE(provider, name) #provider "_" #name "_semaphore"
#define TLD_DESCRIBE_SEMAPHORE(symbol) \
  TLD_ASM __volatile__(TLD_PUSH_SECTION \
                       ".asciz \"semaphore\", \"\", \"\", \"\", \"" symbol "\"\n" \
                       ".popsection")
#else
#define TLD_SEMAPHORE(provider, name) "0"
#define TLD_DESCRIBE_SEMAPHORE(symbol)
#endif

/* Link-time optimisation does not see that the USDT note refers to the semaphore. */
#if defined(_SDT_HAS_SEMAPHORES) && defined(__linux__)
#define TLD_KEEP_SEMAPHORE(provider, name) __asm__ __volatile__("" : : "m"(provider##_##name##_semaphore))
#else
#define TLD_KEEP_SEMAPHORE(provider, name)
#endif

/* Unlike TLD_PROBE, these expand macros in the provider and the name. */
#define TLD_SDT(provider, name, ...) \
  do { \
    TLD_DESCRIBE_SEMAPHORE(TLD_SEMAPHORE(provider, name)); \
    TLD_KEEP_SEMAPHORE(provider, name); \
    TLD_SITE(#provider, #name, TLD_SEMAPHORE(provider, name), #__VA_ARGS__, TLD_LEVEL_##__VA_ARGS__); \
  } while (0)
#define TLD_SDT_BARE(provider, name) TLD_SDT(provider, name, 13)
#define TLD_SDT_WITH(provider, name, ...) TLD_SDT(provider, name, 13, __VA_ARGS__)

#define STAP_PROBEV(...) \
  TLD_PICK(__VA_ARGS__, ~, ~, ~, TLD_SDT_WITH, TLD_SDT_WITH, TLD_SDT_WITH, TLD_SDT_WITH, TLD_SDT_WITH, \
           TLD_SDT_WITH, TLD_SDT_WITH, TLD_SDT_WITH, TLD_SDT_WITH, TLD_SDT_WITH, TLD_SDT_WITH, \
           TLD_SDT_WITH, TLD_SDT_BARE, ~, ~)(__VA_ARGS__)

#define STAP_PROBE(provider, name) STAP_PROBEV(provider, name)
#define STAP_PROBE1(provider, name, a) STAP_PROBEV(provider, name, a)
#define STAP_PROBE2(provider, name, a, b) STAP_PROBEV(provider, name, a, b)
#define STAP_PROBE3(provider, name, a, b, c) STAP_PROBEV(provider, name, a, b, c)
#define STAP_PROBE4(provider, name, a, b, c, d) STAP_PROBEV(provider, name, a, b, c, d)
#define STAP_PROBE5(provider, name, a, b, c, d, e) STAP_PROBEV(provider, name, a, b, c, d, e)
#define STAP_PROBE6(provider, name, a, b, c, d, e, f) STAP_PROBEV(provider, name, a, b, c, d, e, f)
#define STAP_PROBE7(provider, name, a, b, c, d, e, f, g) STAP_PROBEV(provider, name, a, b, c, d, e, f, g)
#define STAP_PROBE8(provider, name, a, b, c, d, e, f, g, h) \
  STAP_PROBEV(provider, name, a, b, c, d, e, f, g, h)
#define STAP_PROBE9(provider, name, a, b, c, d, e, f, g, h, i) \
  STAP_PROBEV(provider, name, a, b, c, d, e, f, g, h, i)
#define STAP_PROBE10(provider, name, a, b, c, d, e, f, g, h, i, j) \
  STAP_PROBEV(provider, name, a, b, c, d, e, f, g, h, i, j)
#define STAP_PROBE11(provider, name, a, b, c, d, e, f, g, h, i, j, k) \
  STAP_PROBEV(provider, name, a, b, c, d, e, f, g, h, i, j, k)
#define STAP_PROBE12(provider, name, a, b, c, d, e, f, g, h, i, j, k, l) \
  STAP_PROBEV(provider, name, a, b, c, d, e, f, g, h, i, j, k, l)

#define DTRACE_PROBE STAP_PROBE
#define DTRACE_PROBE1 STAP_PROBE1
#define DTRACE_PROBE2 STAP_PROBE2
#define DTRACE_PROBE3 STAP_PROBE3
#define DTRACE_PROBE4 STAP_PROBE4
#define DTRACE_PROBE5 STAP_PROBE5
#define DTRACE_PROBE6 STAP_PROBE6
#define DTRACE_PROBE7 STAP_PROBE7
#define DTRACE_PROBE8 STAP_PROBE8
#define DTRACE_PROBE9 STAP_PROBE9
#define DTRACE_PROBE10 STAP_PROBE10
#define DTRACE_PROBE11 STAP_PROBE11
#define DTRACE_PROBE12 STAP_PROBE12

#endif
