/* What a Cortex-A9 needs besides newlib's semihosting start-up code. */
#include <stdint.h>

uintptr_t tld_port_mask(void) {
  uintptr_t state;
  __asm__ volatile("mrs %0, cpsr; cpsid i" : "=r"(state) : : "memory");
  return state;
}

void tld_port_unmask(uintptr_t state) { __asm__ volatile("msr cpsr_c, %0" : : "r"(state) : "memory"); }

/* Replaces newlib's, to turn the FPU on before anything uses it. */
__attribute__((naked)) void _stack_init(void) {
  __asm__ volatile("mov r0, #0xf00000; mcr p15, 0, r0, c1, c0, 2; isb; mov r0, #0x40000000; vmsr fpexc, r0; bx lr");
}
