/* Firmware with no C library and no _exit, which ends the simulator in an instant. */
#if defined(__arm__)
static void semihost(int operation, const void *argument)
{
    register int r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}
#define SAY(text) semihost(4, text)
#define LEAVE() semihost(0x20, (int[]){0x20026, 9})
void _start(void);
__attribute__((section(".vectors"), used)) static void *const vectors[4] = {(void *)0x20010000, _start};
#define firmware _start

#elif defined(__riscv)
#define SAY(text) for (const char *at = text; *at; at++) *(volatile char *)0x10000000 = *at
#define LEAVE() (*(volatile int *)0x100000 = 9 << 16 | 0x3333)
__asm__(".section .vectors, \"ax\"; .global _start; _start: li sp, 0x80100000; j firmware; .text");

#else
#define SAY(text) for (const char *at = text; *at; at++) *(volatile int *)0x80000100 = *at
#define LEAVE() __asm__ volatile("ta 0")
/* Traps stay off, and the calls go no deeper than the windows. */
__asm__(".section .vectors, \"ax\"; .global _start; _start: wr %g0, %wim; set 0x40100000, %sp; ba firmware; nop; .text");
#endif

__attribute__((noipa)) int twice(int n)
{
    if (n == FAULT_AT)
        __builtin_trap();
    return 2 * n;
}

void firmware(void)
{
    twice(1);
    SAY("half\n");
    twice(2);
    LEAVE();
    for (;;) {
    }
}
