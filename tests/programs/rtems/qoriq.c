/* QEMU's device tree has zero for the bus frequency. Its interrupt controller's timers count at an eighth of this. */
#include <libfdt.h>
#include <string.h>

const void *__real_fdt_getprop(const void *tree, int node, const char *name, int *length);

const void *__wrap_fdt_getprop(const void *tree, int node, const char *name, int *length) {
  static const uint32_t frequency = 200000000;
  if (strcmp(name, "bus-frequency") != 0) return __real_fdt_getprop(tree, node, name, length);
  *length = sizeof frequency;
  return &frequency;
}
