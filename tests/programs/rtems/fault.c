/* A task that hands a bad pointer on, after a good one to its stack and one to the heap. */
#include <rtems.h>
#include <stdlib.h>

__attribute__((noipa)) int read_sensor(const volatile int *sensor) {
  return *sensor + 1;
}

static void Init(rtems_task_argument unused) {
  int on_stack = 5, *on_heap = malloc(sizeof *on_heap);
  *on_heap = read_sensor(&on_stack);
  read_sensor(on_heap);
  exit(read_sensor((int *)(uintptr_t)-15));
}

#define CONFIGURE_APPLICATION_NEEDS_CLOCK_DRIVER
#define CONFIGURE_APPLICATION_NEEDS_SIMPLE_CONSOLE_DRIVER
#define CONFIGURE_MAXIMUM_TASKS 1
#define CONFIGURE_RTEMS_INIT_TASKS_TABLE
#define CONFIGURE_INIT
#include <rtems/confdefs.h>
