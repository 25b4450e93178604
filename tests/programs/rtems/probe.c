#define _SDT_HAS_SEMAPHORES 1
#include <rtems.h>
#include <stdlib.h>
#include <sys/sdt.h>
#include <tld.h>

/* As `dtrace -h` declares it. */
extern unsigned short app_guarded_semaphore __attribute__((section(".probes")));

static void Init(rtems_task_argument unused) {
  TLD_PROBE(app, started, INFO, 7);
  if (app_guarded_semaphore) DTRACE_PROBE1(app, guarded, 8);
  exit(0);
}

#define CONFIGURE_APPLICATION_NEEDS_CLOCK_DRIVER
#define CONFIGURE_APPLICATION_NEEDS_SIMPLE_CONSOLE_DRIVER
#define CONFIGURE_MAXIMUM_TASKS 1
#define CONFIGURE_INIT_TASK_ATTRIBUTES RTEMS_FLOATING_POINT
#define CONFIGURE_RTEMS_INIT_TASKS_TABLE
#define CONFIGURE_INIT
#include <rtems/confdefs.h>
