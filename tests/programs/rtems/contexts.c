/* Changes one part of the context at a time. Each call of `claim` is given what its records must say. */
#include <rtems.h>
#include <rtems/score/schedulerimpl.h>
#include <rtems/score/threadimpl.h>
#include <stdlib.h>

enum { ROUNDS = 40 };

__attribute__((noipa)) int claim(rtems_id task, int priority, int real_priority, int state, bool irq,
                                 uint32_t uptime_ns) {
  return 0;
}

/* The second call finds the context as the first left it. */
static void claim_twice(void) {
  for (int count = 0; count < 2; ++count) {
    Thread_Control *task = _Thread_Get_executing();
    claim(task->Object.id, _Thread_Get_unmapped_priority(task), _Thread_Get_unmapped_real_priority(task),
          task->current_state, rtems_interrupt_is_in_progress(), rtems_clock_get_uptime_nanoseconds());
  }
}

static void in_another_task(rtems_task_argument unused) {
  for (;;) {
    claim_twice();
    rtems_task_wake_after(RTEMS_YIELD_PROCESSOR);
  }
}

static void at_other_priorities(rtems_id ceiling) {
  rtems_task_priority old;
  rtems_semaphore_obtain(ceiling, RTEMS_WAIT, RTEMS_NO_TIMEOUT);
  claim_twice();
  rtems_task_set_priority(RTEMS_SELF, 12, &old);
  claim_twice();
  rtems_task_set_priority(RTEMS_SELF, 10, &old);
  claim_twice();
  rtems_semaphore_release(ceiling);
}

static void in_another_state(void) {
  Per_CPU_Control *cpu = _Thread_Dispatch_disable();
  _Thread_Set_state(_Thread_Get_executing(), STATES_SUSPENDED);
  claim_twice();
  _Thread_Clear_state(_Thread_Get_executing(), STATES_SUSPENDED);
  claim_twice();
  _Thread_Dispatch_enable(cpu);
}

static void on_timer(rtems_id timer, void *fired) {
  claim_twice();
  *(volatile bool *)fired = true;
}

static void in_an_interrupt(rtems_id timer) {
  volatile bool fired = false;
  rtems_timer_fire_after(timer, 1, on_timer, (void *)&fired);
  while (!fired) {}
}

static void Init(rtems_task_argument unused) {
  rtems_id task, timer, ceiling;
  rtems_task_create(1, 10, RTEMS_MINIMUM_STACK_SIZE, RTEMS_DEFAULT_MODES, RTEMS_DEFAULT_ATTRIBUTES, &task);
  rtems_task_start(task, in_another_task, 0);
  rtems_timer_create(1, &timer);
  rtems_semaphore_create(1, 1, RTEMS_BINARY_SEMAPHORE | RTEMS_PRIORITY | RTEMS_PRIORITY_CEILING, 5, &ceiling);
  for (int round = 0; round < ROUNDS; ++round) {
    claim_twice();
    at_other_priorities(ceiling);
    claim_twice();
    in_another_state();
    claim_twice();
    in_an_interrupt(timer);
    claim_twice();
    rtems_task_wake_after(RTEMS_YIELD_PROCESSOR);
#ifdef __sparc__
    /* QEMU's LEON3 has no other counter than the GPTIMER, so the port is made to forget that one. */
    extern void *__tld_timer __attribute__((weak));
    if (round == ROUNDS / 2 && &__tld_timer) __tld_timer = NULL;
#endif
  }
  exit(0);
}

#define CONFIGURE_APPLICATION_NEEDS_CLOCK_DRIVER
#define CONFIGURE_APPLICATION_NEEDS_SIMPLE_CONSOLE_DRIVER
#define CONFIGURE_MICROSECONDS_PER_TICK 1000
#define CONFIGURE_MAXIMUM_TASKS 2
#define CONFIGURE_MAXIMUM_TIMERS 1
#define CONFIGURE_MAXIMUM_SEMAPHORES 1
#define CONFIGURE_RTEMS_INIT_TASKS_TABLE
#define CONFIGURE_INIT_TASK_PRIORITY 10
#define CONFIGURE_INIT_TASK_INITIAL_MODES RTEMS_DEFAULT_MODES
#define CONFIGURE_INIT
#include <rtems/confdefs.h>
