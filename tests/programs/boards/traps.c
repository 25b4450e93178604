/* States in which mstatus misleads. Each call's argument says whether it is in a trap. */
#define SOFTWARE_INTERRUPT (*(volatile int *)0x2000000)

__attribute__((noipa)) void here(int in_trap)
{
    (void)in_trap;
}

static volatile int taken;

#ifdef NESTED
__attribute__((interrupt, aligned(4))) static void inner(void)
{
    unsigned pc;
    __asm__ volatile("csrr %0, mepc; addi %0, %0, 4; csrw mepc, %0" : "=r"(pc));
}
#endif

__attribute__((interrupt, aligned(4))) static void outer(void)
{
    SOFTWARE_INTERRUPT = 0;
    here(1);
#ifdef NESTED
    unsigned pc, status;
    __asm__ volatile("csrr %0, mepc; csrr %1, mstatus; csrw mtvec, %2" : "=&r"(pc), "=&r"(status) : "r"(inner));
    __asm__ volatile("ecall" : : : "memory");
    here(1);
    __asm__ volatile("csrw mepc, %0; csrw mstatus, %1" : : "r"(pc), "r"(status));
#endif
    taken = 1;
}

int main(void)
{
    /* A kernel starts its first task with the MPP that a trap would have left. */
    __asm__ volatile("csrw mtvec, %0; csrs mie, 8; csrs mstatus, %1" : : "r"(outer), "r"(0x1800));
    here(0);
    __asm__ volatile("csrs mstatus, 8");
    here(0);
    SOFTWARE_INTERRUPT = 1;
    while (!taken) {
    }
    here(0);
    __asm__ volatile("csrc mstatus, 8");
    here(0);
    return 0;
}
