/* An SMP build halts unless each CPU's data cache snoops. A boot loader turns that on, and QEMU's
 * does not. */
#include <bsp/leon3.h>
#include <rtems/sysinit.h>

static void turn_snooping_on(void) {
  leon3_set_cache_control_register(leon3_get_cache_control_register() | LEON3_REG_CACHE_CTRL_DS);
}

RTEMS_SYSINIT_ITEM(turn_snooping_on, RTEMS_SYSINIT_BSP_EARLY, RTEMS_SYSINIT_ORDER_FIRST);
