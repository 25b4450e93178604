/* What only assembly does on AArch64. */
#include <stdio.h>

#define FUNCTION(name, code) \
  __asm__(".text\n.globl " #name "\n.type " #name ", %function\n" #name ":\n" code "\n.size " #name ", . - " #name)

__attribute__((noipa)) int twice(int a) { return 2 * a; }

/* The first instruction depends on where it is. */
long literal(void), signed_literal(void), own_address(void);
FUNCTION(literal, "ldr x0, 1f\n ret\n .balign 8\n1: .quad 7");
FUNCTION(signed_literal, "ldrsw x0, 1f\n ret\n1: .long -9");
FUNCTION(own_address, "adr x0, .\n ret");

/* Each kind of conditional tail call, and one through a pointer. */
int if_unequal(int a), if_not_zero(int a), if_odd(int a), by_pointer(int a, int (*function)(int));
FUNCTION(if_unequal, "cmp w0, #0\n b.ne twice\n ret");
FUNCTION(if_not_zero, "cbnz w0, twice\n ret");
FUNCTION(if_odd, "tbnz w0, #0, twice\n ret");
FUNCTION(by_pointer, "mov x16, x1\n br x16");

/* It returns the flags that it set, if the other registers have come through as well. */
unsigned long probe(unsigned long flags);
FUNCTION(untouched, "nop\n ret");
#define EACH(code) ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18\n" code "\n.endr\n"
FUNCTION(probe,
         "stp x19, x30, [sp, #-16]!\n lsl x0, x0, #28\n msr nzcv, x0\n"
         EACH("mov x\\n, #100 + \\n")
         "bl untouched\n mrs x19, nzcv\n lsr x19, x19, #28\n"
         EACH("sub x\\n, x\\n, #100 + \\n\n orr x19, x19, x\\n, lsl #4")
         "mov x0, x19\n ldp x19, x30, [sp], #16\n ret");

int main(void) {
  printf("%ld", literal());
  printf(" %ld", signed_literal());
  printf(" %d", own_address() == (long)own_address);
  for (int a = 0; a < 2; a++) {
    printf(" %d", if_unequal(a));
    printf(" %d", if_not_zero(a));
    printf(" %d", if_odd(a));
  }
  printf(" %d\n", by_pointer(4, twice));
  /* Enough records to fill some blocks, so that the slow path runs too. */
  for (int turn = 0; turn < 576; turn++) printf("%lx", probe(turn % 16));
  return putchar('\n') < 0;
}
