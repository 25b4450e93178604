/* QEMU has no DWT, so the recorder's accesses come to this model of a Cortex-M7's. */
#include <stdint.h>
#include <stdio.h>

enum { TRCENA = 1 << 24, VECTOR_CATCH = 0x401, OTHER_COUNTERS = 0x20000 };

static volatile uint32_t demcr = VECTOR_CATCH, control = OTHER_COUNTERS, lock, cycles, written = OTHER_COUNTERS;

volatile uint32_t *model(uint32_t address)
{
    if (lock == 0xC5ACCE55 && (demcr & TRCENA))
        control = written;
    written = control;
    switch (address) {
    case 0xE000EDFC: return &demcr;
    case 0xE0001000: return &written;
    case 0xE0001FB0: return &lock;
    case 0xE0001004: return &cycles;
    default: __builtin_trap();
    }
}

__attribute__((noipa)) void work(int n)
{
    (void)n;
    if ((demcr & TRCENA) && (control & 1))
        cycles += 168;
}

int main(void)
{
    for (int n = 0; n < 400; n++) {
        /* A debugger leaves. */
        if (n == 100)
            demcr &= ~TRCENA;
        work(n);
    }
    printf("%x %x\n", (unsigned)demcr, (unsigned)control);
    return 0;
}
