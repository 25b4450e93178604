/* What only PowerPC has, and what only assembly does there. */
#include <stdio.h>

#define FUNCTION(name, code) \
  __asm__(".text\n.globl " #name "\n.type " #name ", @function\n" #name ":\n" code "\n.size " #name ", . - " #name)

__attribute__((noipa)) int twice(int a) { return 2 * a; }
/* Its registers hold the floats as doubles. */
__attribute__((noipa)) float blend(float a, double b) { return a + b; }

/* A conditional return, and conditional tail calls. */
int if_zero(int a), if_positive(int a), if_pointer(int a, int (*function)(int));
FUNCTION(if_zero, "cmpwi 3, 0\n beqlr\n addi 3, 3, 10\n blr");
FUNCTION(if_positive, "cmpwi 7, 3, 0\n bgt 7, twice\n blr");
FUNCTION(if_pointer, "mtctr 4\n cmpwi 3, 0\n bnectr\n blr");

/* The return counts down. */
int count_down(int rounds);
FUNCTION(count_down, "mtctr 3\n li 3, 0\n1: addi 3, 3, 1\n bdzlr\n b 1b");

char *own_address(void);
FUNCTION(own_address, "mflr 0\n bcl 20, 31, 1f\n1: mflr 3\n mtlr 0\n blr");

/* It returns the conditions that it set, if the other registers have come through as well. */
unsigned probe(unsigned conditions);
FUNCTION(untouched, "nop\n blr");
#define EACH(code) ".irp n, 0, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12\n" code "\n.endr\n"
FUNCTION(probe,
         "stwu 1, -32(1)\n mflr 0\n stw 0, 36(1)\n stw 30, 8(1)\n stw 31, 12(1)\n mfcr 0\n stw 0, 16(1)\n"
         "mtcr 3\n mtctr 3\n rlwinm 3, 3, 0, 0, 2\n mtxer 3\n"
         EACH("li \\n, 100 + \\n")
         "bl untouched\n mfcr 31\n"
         EACH("xori 30, \\n, 100 + \\n\n add 31, 31, 30")
         "mfctr 3\n add 31, 31, 3\n mfxer 3\n add 3, 31, 3\n"
         "lwz 0, 16(1)\n mtcr 0\n lwz 30, 8(1)\n lwz 31, 12(1)\n lwz 0, 36(1)\n mtlr 0\n addi 1, 1, 32\n blr");

int main(void) {
  printf("%.3f", blend(1.25f, 2.75));
  for (int a = 0; a < 2; a++) {
    printf(" %d", if_zero(a));
    printf(" %d", if_positive(a));
    printf(" %d", if_pointer(a, twice));
  }
  printf(" %d", count_down(3));
  printf(" %d\n", own_address() == (char *)own_address + 8);
  /* Enough records to fill some blocks, so that the slow path runs too. */
  for (unsigned turn = 0; turn < 576; turn++) printf("%x", probe(turn * 0x9e3779b9));
  return putchar('\n') < 0;
}
