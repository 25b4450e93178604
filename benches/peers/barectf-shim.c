/* f traced with barectf, into a ring of the size and block size that tld uses. */
#include <stdio.h>
#include <stdlib.h>

#include "barectf.h"

enum { PACKETS = 8, PACKET_BYTES = 2048 };
static uint8_t ring[PACKETS][PACKET_BYTES] __attribute__((aligned(8)));
static unsigned packets;
static struct barectf_default_ctx context;

#ifdef __arm__
#define MASK(state) __asm__ volatile("mrs %0, primask; cpsid i" : "=r"(state) : : "memory")
#define UNMASK(state) __asm__ volatile("msr primask, %0" : : "r"(state) : "memory")
#define IN_INTERRUPT(state) ({ unsigned ipsr; __asm__("mrs %0, ipsr" : "=r"(ipsr)); ipsr; })
#define CLOCK() (~*(volatile uint32_t *)0x40000004)
#else
#define MASK(state) __asm__ volatile("csrrci %0, mstatus, 8" : "=r"(state) : : "memory")
#define UNMASK(state) __asm__ volatile("csrs mstatus, %0" : : "r"(state) : "memory")
#define IN_INTERRUPT(state) ((state) & 0x1800)
#define CLOCK() ({ uint32_t cycles; __asm__ volatile("csrr %0, mcycle" : "=r"(cycles)); cycles; })
#endif

static uint32_t read_clock(void *unused) { return CLOCK(); }
static int is_full(void *unused) { return 0; }
static void open_packet(void *unused) { barectf_default_open_packet(&context); }

static void close_packet(void *unused) {
  barectf_default_close_packet(&context);
  barectf_packet_set_buf(&context, ring[++packets % PACKETS], PACKET_BYTES);
}

int __real_f(int a, int b);
int __wrap_f(int a, int b) {
  unsigned state;
  int result;
  MASK(state);
  barectf_default_trace_entry(&context, IN_INTERRUPT(state), a, b);
  UNMASK(state);
  result = __real_f(a, b);
  MASK(state);
  barectf_default_trace_exit(&context, IN_INTERRUPT(state), result);
  UNMASK(state);
  return result;
}

int __real_main(void);
int __wrap_main(void) {
  struct barectf_platform_callbacks callbacks = {
    .default_clock_get_value = read_clock,
    .is_backend_full = is_full,
    .open_packet = open_packet,
    .close_packet = close_packet,
  };
  barectf_init(&context, ring[0], PACKET_BYTES, callbacks, NULL);
  open_packet(NULL);
  __real_main();
  printf("packets %u discarded %u\n", packets, (unsigned)barectf_discarded_event_records_count(&context));
  return 0;
}
