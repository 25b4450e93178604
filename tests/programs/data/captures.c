/* Functions whose arguments matter only for what they point to. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define APART __attribute__((noipa))

enum state { IDLE, BUSY };
struct frame { uint32_t id; uint8_t size : 4; int8_t drift : 4; uint8_t data[3]; };
struct port { const char *name; uint32_t baud; enum state state; char label[4]; };
struct node { struct node *next; int id; };

static uint32_t sent;
struct port console = { "tty\033[2J\"0\"\n", 9600, BUSY, "full" };

APART int can_send(const struct frame *frame) { return frame ? (int)++sent : -1; }
APART void port_open(struct port *port) { port->baud *= 2; }
APART int list_walk(const struct node *node) { return node->id; }
APART int spi_write(const void *data, int length) { return data ? length : 0; }
APART void adc_read(int16_t *out) { *out = -300; }
APART int uart_read(char *data, size_t room) { return room < 5 ? -1 : (memcpy(data, "hello", 5), 5); }
APART uintptr_t peek(const uint32_t *word) { return (uintptr_t)word; }
APART int by_value(struct frame frame) { return frame.data[0]; }

APART int fetch(int depth, int *out) {
  int inner = 0;
  if (depth > 0) fetch(depth - 1, &inner);
  return *out = inner + 10;
}

int main(void) {
  static const struct frame in_flash = { 0x100, 2, -3, { 1, 2, 255 } };
  static uint8_t bytes[100];
  struct frame on_stack = { 0x123, 15, 7, { 9, 8, 7 } };
  struct node last = { NULL, 2 }, first = { &last, 1 };
  int16_t sample = 0;
  char text[8];
  int total;

  can_send(&in_flash);
  can_send(NULL);
  can_send(&on_stack);
  port_open(&console);
  list_walk(&first);
  list_walk(&last);
  for (int at = 0; at < 100; ++at) bytes[at] = (uint8_t)at;
  spi_write(bytes + 1, 3);
  spi_write(bytes, 100);
  spi_write(bytes, 0);
  spi_write(bytes, -1);
  adc_read(&sample);
  uart_read(text, sizeof text);
  uart_read(text, 1);
  fetch(2, &total);
  by_value(on_stack);
  /* The first is a device or nothing, and the others are nothing. */
  peek((const uint32_t *)DEVICE);
  peek((const uint32_t *)(uintptr_t)0xf0000010);
  peek((const uint32_t *)-2);
  printf("%d %d %u\n", sample, total, (unsigned)console.baud);
  return 0;
}
