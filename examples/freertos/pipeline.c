/* Sound tasks whose work has a known length:
 *
 *   sensor    10 x 0.5 ms =  5 ms
 *   filter    10 x 1.5 ms = 15 ms
 *   logger     4 x 4.0 ms = 16 ms, preempted by both
 *   selftest  1 ms in each of two tasks, one after the other
 */
#include "app.h"

enum { SAMPLES = 10, LOGS = 4 };

static QueueHandle_t samples;
static SemaphoreHandle_t bus_lock, finished;

static void finish(void)
{
    xSemaphoreGive(finished);
    vTaskDelete(NULL);
}

static void sensor(void *unused)
{
    TickType_t last = xTaskGetTickCount();
    for (int sample = 0; sample < SAMPLES; sample++) {
        xTaskDelayUntil(&last, pdMS_TO_TICKS(5));
        work(500);
        xQueueSend(samples, &sample, portMAX_DELAY);
    }
    finish();
}

static void filter(void *unused)
{
    for (int sample = 0; sample != SAMPLES - 1;) {
        xQueueReceive(samples, &sample, portMAX_DELAY);
        void *scratch = pvPortMalloc(64);
        work(1400);
        xSemaphoreTake(bus_lock, portMAX_DELAY);
        work(100);
        xSemaphoreGive(bus_lock);
        vPortFree(scratch);
    }
    finish();
}

static void logger(void *unused)
{
    for (int log = 0; log < LOGS; log++) {
        vTaskDelay(pdMS_TO_TICKS(3));
        xSemaphoreTake(bus_lock, portMAX_DELAY);
        work(2500);
        xSemaphoreGive(bus_lock);
        work(1500);
    }
    finish();
}

static void selftest(void *unused)
{
    work(1000);
    finish();
}

static void await(int tasks)
{
    while (tasks-- > 0)
        xSemaphoreTake(finished, portMAX_DELAY);
    /* The idle task frees what they had. */
    vTaskDelay(pdMS_TO_TICKS(2));
}

void run_pipeline(void)
{
    samples = xQueueCreate(4, sizeof(int));
    finished = xSemaphoreCreateCounting(3, 0);
    bus_lock = xSemaphoreCreateMutex();
    vQueueAddToRegistry(bus_lock, "bus");

    for (int round = 0; round < 2; round++) {
        spawn(selftest, "selftest", 2);
        await(1);
    }
    spawn(sensor, "sensor", 3);
    spawn(filter, "filter", 2);
    spawn(logger, "logger", 1);
    await(3);
}
