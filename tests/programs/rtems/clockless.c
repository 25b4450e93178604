/* Two calls, 300,000 instructions apart, in an application that has no use for any clock. */
#include <rtems.h>
#include <stdlib.h>

void stamp(int place, uint64_t uptime_ns);

static void Init(rtems_task_argument unused) {
  int turns = 100000;
  stamp(0, 0);
  __asm__ volatile("1: deccc %0\n\tbne 1b\n\tnop" : "+r"(turns) : : "cc");
  stamp(1, 0);
  exit(0);
}

#define CONFIGURE_APPLICATION_DOES_NOT_NEED_CLOCK_DRIVER
#define CONFIGURE_APPLICATION_NEEDS_SIMPLE_CONSOLE_DRIVER
#define CONFIGURE_MAXIMUM_TASKS 1
#define CONFIGURE_RTEMS_INIT_TASKS_TABLE
#define CONFIGURE_INIT
#include <rtems/confdefs.h>
