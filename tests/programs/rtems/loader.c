/* What a boot loader does for RTEMS, and QEMU's does not. Link with --wrap for both functions. */
#include <bsp/leon3.h>
#include <rtems/score/percpu.h>

void __real__SPARC_Memory_initialize(uintptr_t end_of_ram);

/* An SMP build halts unless each CPU's data cache snoops. */
static void turn_snooping_on(void) {
  leon3_set_cache_control_register(leon3_get_cache_control_register() | LEON3_REG_CACHE_CTRL_DS);
}

/* RTEMS takes the end of RAM from the first stack pointer, which QEMU 10 leaves at zero. */
void __wrap__SPARC_Memory_initialize(uintptr_t end_of_ram) {
  turn_snooping_on();
  __real__SPARC_Memory_initialize(end_of_ram > 0x40000000 ? end_of_ram : 0x44000000);
}

#ifdef RTEMS_SMP
void __real_bsp_start_on_secondary_processor(Per_CPU_Control *cpu);

void __wrap_bsp_start_on_secondary_processor(Per_CPU_Control *cpu) {
  turn_snooping_on();
  __real_bsp_start_on_secondary_processor(cpu);
}
#endif
