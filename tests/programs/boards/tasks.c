/* Two tasks that take turns. `yield(n)` returns n, so a wrong pairing shows in its result. */
#include <stdint.h>

#define APART __attribute__((noipa))

int current;
static uintptr_t stack[256] __attribute__((aligned(16)));
static uintptr_t *saved[2];

/* Pushes the callee-saved registers, leaves the stack in `from`, and goes on with `to`. */
void swap(uintptr_t **from, uintptr_t *to);
#ifdef __arm__
enum { FRAME_WORDS = 10, RETURN_WORD = 9 };
__attribute__((naked)) void swap(uintptr_t **from, uintptr_t *to) {
  __asm__("push {r3-r11, lr}; str sp, [r0]; mov sp, r1; pop {r3-r11, pc}");
}
#else
enum { FRAME_WORDS = 16, RETURN_WORD = 12 };
#define EACH(operation) \
  ".irp n,0,1,2,3,4,5,6,7,8,9,10,11\n" operation " s\\n, 4*\\n(sp)\n.endr\n" operation " ra, 48(sp)\n"
/* It has no type or size, as is common in assembly. */
__asm__(".text\n.globl swap\nswap: addi sp, sp, -64\n" EACH("sw") "sw sp, 0(a0)\nmv sp, a1\n"
        EACH("lw") "addi sp, sp, 64\nret");
#endif

APART int yield(int n) {
  current ^= 1;
  swap(&saved[!current], saved[current]);
  return n;
}

static void second(void) {
  for (int n = 100;; n++) yield(n);
}

int main(void) {
  saved[1] = stack + 256 - FRAME_WORDS;
  saved[1][RETURN_WORD] = (uintptr_t)second;
  return yield(0) + yield(1) + yield(2) - 3;
}
