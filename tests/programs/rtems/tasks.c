/* Traced calls before the first task, in a task without floating point, in an interrupt, and on
 * each CPU. Each call of `stamp` is given the uptime, which its record must agree with. */
#include <rtems.h>
#include <rtems/shell.h>
#include <rtems/sysinit.h>
#include <rtems/trace/rtems-trace-buffer-vars.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef IDLE_SECONDS
#define IDLE_SECONDS 5
#endif

enum place { EARLY, INIT, INTEGER_TASK, INTERRUPT, RAISED, UNRECORDED, LATE };

void stamp(enum place place, uint64_t uptime_ns);

static rtems_id init_task;

static void mark(enum place place) { stamp(place, rtems_clock_get_uptime_nanoseconds()); }

static void before_any_task(void) { stamp(EARLY, 0); }

RTEMS_SYSINIT_ITEM(before_any_task, RTEMS_SYSINIT_BSP_EARLY, RTEMS_SYSINIT_ORDER_LAST);

static void on_timer(rtems_id timer, void *unused) {
  mark(INTERRUPT);
  rtems_event_send(init_task, RTEMS_EVENT_1);
}

static rtems_task integer_task(rtems_task_argument unused) {
  for (int count = 0; count < 300; ++count) mark(INTEGER_TASK);
  rtems_event_send(init_task, RTEMS_EVENT_0);
  rtems_task_exit();
}

static void rtrace(char *command) {
  char *argv[] = { "rtrace", command, "+1000", NULL };
  rtems_shell_execute_cmd("rtrace", command[0] == 't' ? 3 : 2, argv);
}

static rtems_task Init(rtems_task_argument unused) {
  rtems_id task, timer, lock;
  rtems_event_set events;

  init_task = rtems_task_self();
  mark(INIT);
  rtems_task_create(rtems_build_name('I', 'N', 'T', ' '), 100, RTEMS_MINIMUM_STACK_SIZE,
                    RTEMS_DEFAULT_MODES, RTEMS_NO_FLOATING_POINT, &task);
  rtems_task_start(task, integer_task, 0);
  rtems_timer_create(rtems_build_name('T', 'I', 'M', 'E'), &timer);
  rtems_timer_fire_after(timer, 3, on_timer, NULL);
  rtems_event_receive(RTEMS_EVENT_0 | RTEMS_EVENT_1, RTEMS_EVENT_ALL, RTEMS_NO_TIMEOUT, &events);

  rtems_semaphore_create(rtems_build_name('L', 'O', 'C', 'K'), 0,
                         RTEMS_BINARY_SEMAPHORE | RTEMS_PRIORITY | RTEMS_PRIORITY_CEILING, 5, &lock);
  mark(RAISED);
  rtems_semaphore_release(lock);

  rtems_trace_buffering_stop();
  printf("finished %d, ", rtems_trace_buffering_finished());
  mark(UNRECORDED);
  rtems_trace_buffering_resume();
  printf("then %d, triggered %d, ", rtems_trace_buffering_finished(), rtems_trace_buffering_triggered());
  printf("present %d, used %d\n", rtems_trace_buffering_present(),
         rtems_trace_buffering_buffer_in() > 0 &&
             rtems_trace_buffering_buffer_in() < rtems_trace_buffering_buffer_size());

  rtems_task_wake_after(IDLE_SECONDS * rtems_clock_get_ticks_per_second());
  mark(LATE);
  rtems_shell_init_environment();
  rtrace("stop");
  rtrace("trace");
  exit(0);
}

#define CONFIGURE_APPLICATION_NEEDS_CLOCK_DRIVER
#define CONFIGURE_APPLICATION_NEEDS_SIMPLE_CONSOLE_DRIVER
#define CONFIGURE_MAXIMUM_PROCESSORS CPUS
#define CONFIGURE_MAXIMUM_TASKS 2
#define CONFIGURE_MAXIMUM_TIMERS 1
#define CONFIGURE_MAXIMUM_SEMAPHORES 1
#define CONFIGURE_MAXIMUM_POSIX_KEYS 1
#define CONFIGURE_MAXIMUM_POSIX_KEY_VALUE_PAIRS 2
#define CONFIGURE_MAXIMUM_FILE_DESCRIPTORS 8
#define CONFIGURE_RTEMS_INIT_TASKS_TABLE
#define CONFIGURE_INIT_TASK_PRIORITY 10
#define CONFIGURE_INIT_TASK_ATTRIBUTES RTEMS_FLOATING_POINT
#define CONFIGURE_INIT_TASK_STACK_SIZE (32 * 1024)
#define CONFIGURE_INIT_TASK_INITIAL_MODES RTEMS_DEFAULT_MODES
#define CONFIGURE_INIT
#include <rtems/confdefs.h>

#define CONFIGURE_SHELL_COMMANDS_INIT
#define CONFIGURE_SHELL_COMMAND_RTRACE
#include <rtems/shellconfig.h>
