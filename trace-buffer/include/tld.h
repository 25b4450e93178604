/* The tld function tracer, from inside the traced program.
 *
 * A program that is linked without tld still links, and these calls then do nothing.
 *
 * SPDX-License-Identifier: BSD-2-Clause
 */
#ifndef TLD_H
#define TLD_H

#include <stdbool.h>
#include <stddef.h>

#include "tld/probe.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Receives `length` bytes of text, which do not end in a zero byte. */
typedef void tld_writer(void *context, const char *text, size_t length);

#define TLD_OPTIONAL __attribute__((weak))
void __tld_start(void) TLD_OPTIONAL;
void __tld_stop(void) TLD_OPTIONAL;
void __tld_resume(void) TLD_OPTIONAL;
void __tld_restart(void) TLD_OPTIONAL;
bool __tld_is_recording(void) TLD_OPTIONAL;
void __tld_tick(void) TLD_OPTIONAL;
void __tld_set_clock_rate(size_t hertz) TLD_OPTIONAL;
size_t __tld_drain(char *text, size_t size) TLD_OPTIONAL;
size_t __tld_drain_binary(void *bytes, size_t size) TLD_OPTIONAL;
void __tld_dump(tld_writer *write, void *context) TLD_OPTIONAL;
void __tld_save(tld_writer *write, void *context) TLD_OPTIONAL;
int __tld_rtrace(int argc, char **argv, tld_writer *write, void *context) TLD_OPTIONAL;
size_t __tld_select(const char *pattern, unsigned levels, unsigned char bits, bool on) TLD_OPTIONAL;
#undef TLD_OPTIONAL

/* Records from now on, without waiting for a trigger. Earlier records stay. */
static __inline__ void tld_start(void) {
  if (__tld_start) __tld_start();
}

/* Stops recording. The records stay. */
static __inline__ void tld_stop(void) {
  if (__tld_stop) __tld_stop();
}

/* Undoes tld_stop(): records again, or goes on waiting for a trigger. */
static __inline__ void tld_resume(void) {
  if (__tld_resume) __tld_resume();
}

/* Forgets all records and begins again, waiting for a trigger if there is one. */
static __inline__ void tld_restart(void) {
  if (__tld_restart) __tld_restart();
}

static __inline__ bool tld_is_recording(void) {
  return __tld_is_recording && __tld_is_recording();
}

/* Says that the board's counter now ticks `hertz` times a second. Call it on each CPU, just after the
 * change. Under Linux and RTEMS it does nothing. */
static __inline__ void tld_set_clock_rate(size_t hertz) {
  if (__tld_set_clock_rate) __tld_set_clock_rate(hertz);
}

/* Keeps the time right over long gaps between records. Call it on each CPU, at least twice for
 * every wrap of the board's counter. */
static __inline__ void tld_tick(void) {
  if (__tld_tick) __tld_tick();
}

/* Moves up to `size` bytes of trace, as text for `tld watch` or `tld dump --log`, into `text`.
 * Returns how many, which is 0 when there is nothing to send. It never waits. Call it from one CPU
 * only. */
static __inline__ size_t tld_drain(char *text, size_t size) {
  return __tld_drain ? __tld_drain(text, size) : 0;
}

/* As tld_drain(), but in binary packets, which take about a quarter of the bytes. Use one or the other. */
static __inline__ size_t tld_drain_binary(void *bytes, size_t size) {
  return __tld_drain_binary ? __tld_drain_binary(bytes, size) : 0;
}

/* Gives `write` the whole buffer as text for `tld dump --log`, a line at a time. Recording pauses
 * meanwhile, and the records stay. */
static __inline__ void tld_dump(tld_writer *write, void *context) {
  if (__tld_dump) __tld_dump(write, context);
}

/* Gives `write` the bytes of a trace file for `tld report`. Recording pauses meanwhile. */
static __inline__ void tld_save(tld_writer *write, void *context) {
  if (__tld_save) __tld_save(write, context);
}

/* Runs the `rtrace` command, whose own name is argv[0]. Returns 0 if it succeeds. */
static __inline__ int tld_rtrace(int argc, char **argv, tld_writer *write, void *context) {
  return __tld_rtrace ? __tld_rtrace(argc, argv, write, context) : 1;
}

/* Sets of levels, a bit for each. TLD_UP_TO(MODULE) takes MODULE and everything more severe. */
#define TLD_ALL_LEVELS 0xffffu
#define TLD_UP_TO(level) ((2u << TLD_LEVEL_##level) - 1)
#define TLD_ONLY(level) (1u << TLD_LEVEL_##level)

/* Each of these three returns how many probes match `pattern` at one of `levels`. Rules add up. */
static __inline__ size_t tld_enable(const char *pattern, unsigned levels) {
  return __tld_select ? __tld_select(pattern, levels, 1, true) : 0;
}

static __inline__ size_t tld_disable(const char *pattern, unsigned levels) {
  return __tld_select ? __tld_select(pattern, levels, 1, false) : 0;
}

/* Makes the probes triggers. If recording has begun, they count from the next tld_restart(). */
static __inline__ size_t tld_trigger(const char *pattern, unsigned levels) {
  return __tld_select ? __tld_select(pattern, levels, 2, true) : 0;
}

#ifdef __cplusplus
}
#endif

#endif
