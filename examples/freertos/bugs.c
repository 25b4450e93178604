/* Three bugs for `tld check` to name. */
#include "app.h"

/* A deadlock: two tasks take two mutexes in opposite orders. */

static SemaphoreHandle_t spi_lock, flash_lock;

static void use_both(SemaphoreHandle_t first, SemaphoreHandle_t second)
{
    xSemaphoreTake(first, portMAX_DELAY);
    vTaskDelay(pdMS_TO_TICKS(2));
    xSemaphoreTake(second, portMAX_DELAY);
    xSemaphoreGive(second);
    xSemaphoreGive(first);
    vTaskDelete(NULL);
}

static void radio(void *unused)
{
    use_both(spi_lock, flash_lock);
}

static void storage(void *unused)
{
    use_both(flash_lock, spi_lock);
}

void run_deadlock(void)
{
    spi_lock = xSemaphoreCreateMutex();
    flash_lock = xSemaphoreCreateMutex();
    vQueueAddToRegistry(spi_lock, "spi");
    spawn(radio, "radio", 2);
    spawn(storage, "storage", 2);
    vTaskDelay(pdMS_TO_TICKS(10));
}

/* A priority inversion: a binary semaphore serves as a lock, so its holder inherits no priority. */

static SemaphoreHandle_t adc_lock;

static void use_adc(unsigned microseconds)
{
    xSemaphoreTake(adc_lock, portMAX_DELAY);
    work(microseconds);
    xSemaphoreGive(adc_lock);
    vTaskDelete(NULL);
}

static void housekeeping(void *unused)
{
    use_adc(3000);
}

static void control(void *unused)
{
    vTaskDelay(pdMS_TO_TICKS(1));
    use_adc(100);
}

static void compress(void *unused)
{
    vTaskDelay(pdMS_TO_TICKS(2));
    work(8000);
    vTaskDelete(NULL);
}

void run_inversion(void)
{
    adc_lock = xSemaphoreCreateBinary();
    xSemaphoreGive(adc_lock);
    spawn(housekeeping, "housekeeping", 1);
    spawn(compress, "compress", 2);
    spawn(control, "control", 3);
    vTaskDelay(pdMS_TO_TICKS(15));
}

/* A leak: a packet that cannot be sent is never freed. */

enum { PACKETS = 60 };

__attribute__((noinline)) static void send_packet(int number)
{
    void *packet = pvPortMalloc(48);
    if (number % 3 == 0)
        return;
    vPortFree(packet);
}

static void telemetry(void *unused)
{
    for (int number = 0; number < PACKETS; number++) {
        send_packet(number);
        vTaskDelay(pdMS_TO_TICKS(1));
    }
    vTaskDelete(NULL);
}

void run_leak(void)
{
    spawn(telemetry, "telemetry", 2);
    vTaskDelay(pdMS_TO_TICKS(PACKETS + 2));
}
