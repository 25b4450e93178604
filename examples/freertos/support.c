/* What FreeRTOS asks of its application, and what the tasks share. */
#include <stdio.h>
#include <stdlib.h>

#include "../../targets/board.h"
#include "app.h"

__attribute__((noinline)) void work(unsigned microseconds)
{
    unsigned turns = microseconds * 500;
#ifdef __riscv
    __asm__ volatile("1: addi %0, %0, -1\n bnez %0, 1b" : "+r"(turns));
#else
    __asm__ volatile(".syntax unified\n1: subs %0, #1\n bne 1b" : "+l"(turns) : : "cc");
#endif
}

void spawn(TaskFunction_t entry, const char *name, UBaseType_t priority)
{
    BaseType_t made = xTaskCreate(entry, name, 2 * configMINIMAL_STACK_SIZE, NULL, priority, NULL);
    configASSERT(made == pdPASS);
}

void start_scheduler(void)
{
#ifdef __riscv
    extern void freertos_risc_v_trap_handler(void);
    __asm__ volatile("csrw mtvec, %0" : : "r"(freertos_risc_v_trap_handler));
#endif
    vTaskStartScheduler();
}

void fail(const char *what, int line)
{
    taskDISABLE_INTERRUPTS();
    printf("failed: %s:%d\n", what, line);
    exit(1);
}

void vApplicationStackOverflowHook(TaskHandle_t task, char *name)
{
    (void)task;
    fail(name, 0);
}

void vApplicationIdleHook(void)
{
    board_idle();
}
