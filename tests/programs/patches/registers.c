/* A function that keeps no calling convention: it passes every register and flag through. */
#include <stdio.h>

void untouched(void);
/* Returns zero if all is as it was before the call. */
unsigned long probe(void);

#if defined(__arm__)
__asm__(".syntax unified\n.text\n.thumb\n"
        ".globl untouched\n.thumb_func\nuntouched:\n mov r8, r8\n mov r9, r9\n mov r10, r10\n bx lr\n"
        ".size untouched, . - untouched\n"
        ".globl probe\n.thumb_func\nprobe:\n push {r4, lr}\n"
        " movs r0, #10\n movs r1, #11\n movs r2, #12\n movs r3, #13\n movs r4, #14\n mov ip, r4\n"
        " ldr r4, =0xa8000000\n msr apsr_nzcvq, r4\n"
        " bl untouched\n"
        " mrs r4, apsr\n lsrs r4, #28\n subs r4, #0xa\n"
        " subs r0, #10\n subs r1, #11\n subs r2, #12\n subs r3, #13\n"
        " orrs r0, r1\n orrs r0, r2\n orrs r0, r3\n orrs r0, r4\n mov r1, ip\n subs r1, #14\n orrs r0, r1\n"
        " pop {r4, pc}\n.ltorg\n.size probe, . - probe\n");
#else
__asm__(".text\n"
        ".globl untouched\n.type untouched, @function\nuntouched:\n mov %r8, %r8\n mov %r9, %r9\n ret\n"
        ".size untouched, . - untouched\n"
        ".globl probe\n.type probe, @function\nprobe:\n push %rbx\n"
        " .irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n mov $77, %\\r\n .endr\n"
        " .irp n, 0, 1, 7, 8, 15\n movq %rax, %xmm\\n\n .endr\n"
        " pushq $0x8c3\n popfq\n"
        " call untouched\n"
        " pushfq\n pop %rbx\n and $0x8d5, %ebx\n xor $0x8c1, %ebx\n"
        " .irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n sub $77, %\\r\n or %\\r, %rbx\n .endr\n"
        " .irp n, 0, 1, 7, 8, 15\n movq %xmm\\n, %rax\n sub $77, %rax\n or %rax, %rbx\n .endr\n"
        " mov %rbx, %rax\n pop %rbx\n ret\n.size probe, . - probe\n");
#endif

int main(void) {
  unsigned long changed = 0;
  /* Enough records to fill some blocks, so that the slow path runs too. */
  for (int call = 0; call < 500; call++) changed |= probe();
  printf("%lx\n", changed);
  return 0;
}
