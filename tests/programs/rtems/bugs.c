/* For `tld check`: a sound use of a lock that inherits, then an inversion, a leak and a deadlock. */
#include <rtems.h>
#include <stdio.h>
#include <stdlib.h>

#define NAME(text) rtems_build_name((text)[0], (text)[1], (text)[2], (text)[3])

static rtems_id adc, spi, flash;
static void *volatile latest;

static void spawn(const char *name, rtems_task_priority priority, rtems_task_entry entry, rtems_task_argument argument) {
  rtems_id id;
  rtems_task_create(NAME(name), priority, RTEMS_MINIMUM_STACK_SIZE, RTEMS_DEFAULT_MODES, RTEMS_DEFAULT_ATTRIBUTES, &id);
  rtems_task_start(id, entry, argument);
}

static rtems_id make_lock(const char *name, rtems_attribute kind) {
  rtems_id id;
  rtems_semaphore_create(NAME(name), 1, kind | RTEMS_PRIORITY, 0, &id);
  return id;
}

static void take(rtems_id lock) { rtems_semaphore_obtain(lock, RTEMS_WAIT, RTEMS_NO_TIMEOUT); }

static void spin(rtems_interval ticks) {
  rtems_interval end = rtems_clock_tick_later(ticks);
  while (rtems_clock_tick_before(end)) {}
}

static rtems_task use_adc(rtems_task_argument delay) {
  if (delay) rtems_task_wake_after(delay);
  take(adc);
  spin(delay ? 0 : 4);
  rtems_semaphore_release(adc);
  rtems_task_exit();
}

static rtems_task compute(rtems_task_argument unused) {
  (void)unused;
  rtems_task_wake_after(2);
  spin(5);
  rtems_task_exit();
}

static void contend(const char *name, rtems_attribute kind) {
  adc = make_lock(name, kind);
  spawn("LOW ", 30, use_adc, 0);
  spawn("MID ", 20, compute, 0);
  spawn("HIGH", 10, use_adc, 1);
  rtems_task_wake_after(15);
}

static rtems_task take_both(rtems_task_argument is_backwards) {
  take(is_backwards ? flash : spi);
  rtems_task_wake_after(2);
  take(is_backwards ? spi : flash);
  rtems_task_suspend(RTEMS_SELF);
}

static rtems_task Init(rtems_task_argument unused) {
  (void)unused;
  contend("SAFE", RTEMS_BINARY_SEMAPHORE | RTEMS_INHERIT_PRIORITY);
  contend("ADC ", RTEMS_SIMPLE_BINARY_SEMAPHORE);
  for (int packet = 0; packet < 60; packet++) {
    latest = malloc(48);
    if (packet % 3 != 0) free(latest);
    rtems_task_wake_after(1);
  }
  spi = make_lock("SPI ", RTEMS_BINARY_SEMAPHORE | RTEMS_INHERIT_PRIORITY);
  flash = make_lock("FLSH", RTEMS_BINARY_SEMAPHORE | RTEMS_INHERIT_PRIORITY);
  spawn("RADI", 20, take_both, 0);
  spawn("STOR", 20, take_both, 1);
  rtems_task_wake_after(5);
  puts("done");
  exit(0);
}

#define CONFIGURE_APPLICATION_NEEDS_CLOCK_DRIVER
#define CONFIGURE_APPLICATION_NEEDS_SIMPLE_CONSOLE_DRIVER
#define CONFIGURE_MICROSECONDS_PER_TICK 1000
#define CONFIGURE_MAXIMUM_TASKS 6
#define CONFIGURE_MAXIMUM_SEMAPHORES 4
#define CONFIGURE_RTEMS_INIT_TASKS_TABLE
#define CONFIGURE_INIT_TASK_INITIAL_MODES RTEMS_DEFAULT_MODES
#define CONFIGURE_INIT
#include <rtems/confdefs.h>
