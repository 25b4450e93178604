/* On RTEMS: a task is made, preempts its maker, takes a lock and ends. */
#include <rtems.h>
#include <stdlib.h>
#include <tld.h>
#include <unistd.h>

void allocate(void);

static rtems_id lock;

static rtems_task work(rtems_task_argument unused) {
  (void)unused;
  rtems_semaphore_obtain(lock, RTEMS_WAIT, RTEMS_NO_TIMEOUT);
  rtems_semaphore_release(lock);
  rtems_task_exit();
}

static rtems_task Init(rtems_task_argument unused) {
  rtems_id self = rtems_task_self(), worker;
  (void)unused;
  allocate();
  rtems_semaphore_create(1, 1, RTEMS_BINARY_SEMAPHORE, 0, &lock);
  rtems_task_create(1, 1, RTEMS_MINIMUM_STACK_SIZE, RTEMS_DEFAULT_MODES, RTEMS_DEFAULT_ATTRIBUTES, &worker);
  TLD_PROBE(test, ids, INFO, self, worker, lock);
  rtems_task_start(worker, work, 0);
  exit(write(1, "done\n", 5) != 5);
}

#define CONFIGURE_APPLICATION_NEEDS_CLOCK_DRIVER
#define CONFIGURE_APPLICATION_NEEDS_SIMPLE_CONSOLE_DRIVER
#define CONFIGURE_MAXIMUM_TASKS 2
#define CONFIGURE_MAXIMUM_SEMAPHORES 1
#define CONFIGURE_RTEMS_INIT_TASKS_TABLE
#define CONFIGURE_INIT_TASK_PRIORITY 10
#define CONFIGURE_INIT_TASK_INITIAL_MODES RTEMS_DEFAULT_MODES
#define CONFIGURE_INIT
#include <rtems/confdefs.h>
