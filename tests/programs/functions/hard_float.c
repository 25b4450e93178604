/* Firmware for a Cortex-M4F that needs no library. It exits with 7 if its floats arrive. */
float scale(float value, int by);

#ifdef CALLEE
float scale(float value, int by) { return value * by; }
#else
extern char __bss_start[], __bss_end[];

void Reset_Handler(void) {
  for (volatile char *byte = __bss_start; byte < __bss_end; byte++) *byte = 0;
  *(volatile unsigned *)0xE000ED88 = 15 << 20;
  __asm__ volatile("isb" : : : "memory");
  extern void _exit(int status);
  _exit((int)scale(3.5f, 2));
}

__attribute__((noinline)) void _exit(int status) {
  int reason[] = {0x20026, status};
  for (;;) __asm__ volatile("movs r0, #0x20; mov r1, %0; bkpt 0xab" : : "r"(reason) : "r0", "r1", "memory");
}
#endif
