/* What only RISC-V has, and what only assembly does there. */
#include <stdio.h>

#define FUNCTION(name, code) \
  __asm__(".text\n.globl " #name "\n.type " #name ", @function\n" #name ":\n" code "\n.size " #name ", . - " #name)
#define TEMPORARIES "t0, t1, t2, t3, t4, t5, t6, s1, a1, a2, a3, a4, a5, a6, a7"

static volatile int traps;

__attribute__((noipa)) int twice(int a) { return 2 * a; }

__attribute__((interrupt("machine"), aligned(4))) static void handler(void) {
  char *place;
  traps++;
  __asm__ volatile("csrr %0, mepc" : "=r"(place));
  __asm__ volatile("csrw mepc, %0" : : "r"(place + 4));
}

/* A tail call by a conditional branch; a return by t0; and an address from the program counter. */
int unless_zero(int a), by_t0(int a);
void *own_address(void);
FUNCTION(unless_zero, "bnez a0, by_t0\n ret");
FUNCTION(by_t0, "mv t0, ra\n call twice\n addi a0, a0, 1\n jr t0");
FUNCTION(own_address, "auipc a0, 0\n ret");

/* It returns zero if every register has come through. */
int probe(void);
FUNCTION(untouched, "mv a0, a0\n mv a0, a0\n ret");
FUNCTION(probe,
         "addi sp, sp, -16\n sw ra, 0(sp)\n sw s1, 4(sp)\n"
         ".irp r, a0, " TEMPORARIES "\n li \\r, 77\n .endr\n"
         "jal untouched\n xori a0, a0, 77\n"
         ".irp r, " TEMPORARIES "\n xori \\r, \\r, 77\n or a0, a0, \\r\n .endr\n"
         "lw ra, 0(sp)\n lw s1, 4(sp)\n addi sp, sp, 16\n ret");

int main(void) {
  int changed = 0;
  __asm__ volatile("csrw mtvec, %0\n ecall" : : "r"(handler) : "memory");
  for (int a = 0; a < 2; a++) printf("%d ", unless_zero(a));
  printf("%d %d ", own_address() == (void *)own_address, traps);
  /* Enough records to fill some blocks, so that the slow path runs too. */
  for (int call = 0; call < 500; call++) changed |= probe();
  printf("%x\n", changed);
  return 0;
}
