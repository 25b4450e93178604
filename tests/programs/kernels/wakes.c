/* Each way in which a FreeRTOS task stops and goes on. `step` marks what is about to happen. */
#include <stdio.h>
#include <stdlib.h>

#include "app.h"

static TaskHandle_t sleeper_task, bystander_task;
static struct {
    int id;
    SemaphoreHandle_t locks[2];
} ports[2];

__attribute__((noipa)) void step(const char *what)
{
    __asm__ volatile("" : : "r"(what));
}

static void sleeper(void *unused)
{
    ulTaskNotifyTake(pdTRUE, portMAX_DELAY);
    xSemaphoreTake(ports[1].locks[0], portMAX_DELAY);
    vTaskSuspend(NULL);
    vTaskDelay(2);
    vTaskDelay(2);
    xSemaphoreTake(ports[1].locks[0], 2);
    vTaskSuspend(NULL);
}

static void bystander(void *unused)
{
    for (;;) {
    }
}

static void driver(void *unused)
{
    step("resume one that waits");
    vTaskResume(sleeper_task);
    step("notify");
    xTaskNotifyGive(sleeper_task);
    step("notify one that does not wait");
    xTaskNotifyGive(sleeper_task);
    step("give");
    xSemaphoreGive(ports[1].locks[0]);
    step("resume");
    vTaskResume(sleeper_task);
    step("tick");
    work(2500);
    step("tick while suspended");
    vTaskSuspendAll();
    work(3000);
    step("resume all");
    xTaskResumeAll();
    step("time out");
    work(2500);
    vTaskPrioritySet(NULL, 4);
    step("suspend another");
    vTaskSuspend(bystander_task);
    step("delete another");
    vTaskDelete(bystander_task);
    puts("done");
    exit(0);
}

int main(void)
{
    ports[1].locks[0] = xSemaphoreCreateBinary();
    xTaskCreate(bystander, "bystander", 256, NULL, 1, &bystander_task);
    xTaskCreate(sleeper, "sleeper", 256, NULL, 3, &sleeper_task);
    spawn(driver, "driver", 2);
    start_scheduler();
    return 1;
}
