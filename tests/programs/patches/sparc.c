/* What only SPARC has, and what only assembly does there. */
#include <stdio.h>

#define FUNCTION(name, code) \
  __asm__(".text\n.globl " #name "\n.type " #name ", #function\n" #name ":\n" code "\n.size " #name ", . - " #name)
#define PLAIN __attribute__((noipa))

struct triple { int a, b, c; };
PLAIN struct triple triple(int a) { return (struct triple){a, a + 1, a + 2}; }
PLAIN double half(int a) { return a * 0.5; }
PLAIN int twice(int a) { return 2 * a; }

/* The delay slot runs only if the tail call is made, and then whether it is or not. */
int annulled(int a), delayed(int a);
FUNCTION(annulled, "tst %o0\n bne,a twice\n add %o0, 10, %o0\n retl\n nop");
FUNCTION(delayed, "tst %o0\n bne twice\n add %o0, 10, %o0\n retl\n nop");

/* Tail calls through a pointer, from a window and from none. */
int from_window(int a, int (*function)(int)), from_leaf(int a, int (*function)(int));
FUNCTION(from_window, "save %sp, -96, %sp\n jmp %i1\n restore %i0, 1, %o0");
FUNCTION(from_leaf, "jmp %o1\n add %o0, 2, %o0");

/* The first instruction is an atomic one. The second return is dead, as GCC leaves some. */
int exchange(int value, int *place);
FUNCTION(exchange, "swap [%o1], %o0\n retl\n nop\n retl\n nop");

/* It returns the flags of a + b or a - b, if the other registers have come through as well. */
unsigned probe(unsigned a, unsigned b, int subtracts);
FUNCTION(untouched, "nop\n retl\n nop");
FUNCTION(probe,
         "save %sp, -96, %sp\n wr %g0, 77, %y\n"
         ".irp r, g1, g2, g3, g4, o0, o1, o2, o3, o4, o5\n mov 77, %\\r\n .endr\n"
         "tst %i2\n be,a 1f\n addcc %i0, %i1, %g0\n subcc %i0, %i1, %g0\n"
         "1: call untouched\n nop\n"
         "rd %psr, %i0\n srl %i0, 20, %i0\n and %i0, 15, %i0\n rd %y, %l0\n"
         ".irp r, l0, g1, g2, g3, g4, o0, o1, o2, o3, o4, o5\n xor %\\r, 77, %\\r\n sll %\\r, 4, %\\r\n or %i0, %\\r, %i0\n .endr\n"
         "ret\n restore");

int main(void) {
  static const unsigned edges[] = {0, 1, 2, 0x7fffffff, 0x80000000, 0xffffffff};
  int place = 5, old;
  printf("%d", triple(3).c);
  printf(" %d", (int)(4 * half(3)));
  for (int a = 0; a < 2; a++) printf(" %d", annulled(a));
  for (int a = 0; a < 2; a++) printf(" %d", delayed(a));
  printf(" %d", from_window(3, twice));
  printf(" %d", from_leaf(3, twice));
  old = exchange(6, &place);
  printf(" %d %d\n", old, place);
  /* Enough records to fill some blocks, so that the slow path runs too. */
  for (int turn = 0; turn < 8 * 72; turn++) printf("%x", probe(edges[turn % 6], edges[turn / 6 % 6], turn / 36 % 2));
  return putchar('\n') < 0;
}
