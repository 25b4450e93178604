#ifndef APP_H
#define APP_H

#include "FreeRTOS.h"
#include "queue.h"
#include "semphr.h"
#include "task.h"

/* Takes this much of the CPU under `tld run`, where an instruction lasts a nanosecond. */
void work(unsigned microseconds);
void spawn(TaskFunction_t entry, const char *name, UBaseType_t priority);
void start_scheduler(void);

/* Each of these returns once its tasks have had their time. */
void run_pipeline(void);
void run_deadlock(void);
void run_inversion(void);
void run_leak(void);

#endif
