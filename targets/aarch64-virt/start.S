/* Reset, exceptions and setjmp for QEMU's virt machine, at EL1 and with the MMU off. */

.macro address register, symbol
    adrp \register, \symbol
    add \register, \register, :lo12:\symbol
.endm

    .section .text.start, "ax"
    .global _start
_start:
    address x0, vectors
    msr vbar_el1, x0
    mov x0, #3 << 20 /* The floating-point unit */
    msr cpacr_el1, x0
    isb
    address x0, __stack_top
    mov sp, x0
    address x0, __bss_start
    address x1, __bss_end
1:  cmp x0, x1
    b.hs 2f
    stp xzr, xzr, [x0], #16
    b 1b
2:  msr daifclr, #15
    b board_main

    /* `tld run` sees a CPU that stays in an exception, and says why it came. */
halt:
    wfi
    b halt

    .section .text.vectors, "ax"
    .balign 2048
vectors:
    .irp handler, halt, halt, halt, halt, halt, interrupt, halt, halt
    .balign 128
    b \handler
    .endr

/* Compilers copy memory through the vector registers, so those are saved too. */
.macro each_temporary operation
    .set slot, 0
    .irp register, x0, x1, x2, x3, x4, x5, x6, x7, x8, x9, x10, x11, x12, x13, x14, x15, x16, x17, x18, x30
    \operation \register, [sp, #slot]
    .set slot, slot + 8
    .endr
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
    \operation q\number, [sp, #slot]
    .set slot, slot + 16
    .endr
.endm

interrupt:
    sub sp, sp, #544
    each_temporary str
    bl board_timer_interrupt
    each_temporary ldr
    add sp, sp, #544
    eret

.macro each_kept operation
    .set slot, 0
    .irp register, x19, x20, x21, x22, x23, x24, x25, x26, x27, x28, x29, x30, x16, d8, d9, d10, d11, d12, d13, d14, d15
    \operation \register, [x0, #slot]
    .set slot, slot + 8
    .endr
.endm

    .section .text.setjmp, "ax"
    .global setjmp
    .type setjmp, %function
setjmp:
    mov x16, sp
    each_kept str
    mov w0, #0
    ret
    .size setjmp, . - setjmp

    .global longjmp
    .type longjmp, %function
longjmp:
    each_kept ldr
    mov sp, x16
    cmp w1, #0
    cinc w0, w1, eq /* setjmp never returns 0 again. */
    ret
    .size longjmp, . - longjmp

    .section .note.GNU-stack, "", %progbits
