/* Reset, exceptions and setjmp for an e500 core. QEMU has mapped the RAM. */

#define MSR_EE 0x8000
#define MSR_FP 0x2000
#define IVPR 63
#define IVOR0 400
#define DECREMENTER 10
#define MAS0 624
#define MAS7 944

.macro load register, value
    lis \register, (\value)@h
    ori \register, \register, (\value)@l
.endm

.macro set number, value
    load 3, \value
    mtspr \number, 3
.endm

    .section .text.start, "ax"
    .global _start
_start:
    /* The second entry of TLB1 maps 1 MiB of devices at 0xE0000000, uncached and guarded. */
    set MAS0, 0x10010000
    set MAS0 + 1, 0xC0000500
    set MAS0 + 2, 0xE000000A
    set MAS0 + 3, 0xE0000005
    set MAS7, 0xF
    tlbwe
    isync

    set IVPR, halt
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 14, 15
    mtspr IVOR0 + \number, 3
    .endr
    set IVOR0 + DECREMENTER, interrupt

    load 1, __stack_top - 16
    load 3, __bss_start
    load 4, __bss_end
    li 0, 0
1:  cmplw 3, 4
    bge 2f
    stw 0, 0(3)
    addi 3, 3, 4
    b 1b
2:  stw 0, 0(1)
    load 3, MSR_EE | MSR_FP
    mtmsr 3
    isync
    b board_main

    /* `tld run` sees a CPU that stays in an exception, and says why it came. */
    .balign 16
halt:
    b halt

.macro each_temporary operation
    .irp register, 0, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12
    \operation \register, 8 + 4 * \register(1)
    .endr
.endm

    /* The floating-point unit stays off in the handler. */
    .balign 16
interrupt:
    stwu 1, -80(1)
    each_temporary stw
    .set slot, 60
    .irp special, lr, cr, ctr, xer
    mf\special 0
    stw 0, slot(1)
    .set slot, slot + 4
    .endr
    bl board_timer_interrupt
    .irp special, xer, ctr, cr, lr
    .set slot, slot - 4
    lwz 0, slot(1)
    mt\special 0
    .endr
    each_temporary lwz
    addi 1, 1, 80
    rfi

.macro each_kept integer, float
    \integer 1, 0(3)
    \integer 5, 4(3)
    \integer 6, 8(3)
    .irp number, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
    \integer \number, 4 * \number - 40(3)
#ifndef _SOFT_FLOAT
    \float \number, 8 * \number - 24(3)
#endif
    .endr
.endm

    .section .text.setjmp, "ax"
    .global setjmp
    .type setjmp, @function
setjmp:
    mflr 5
    mfcr 6
    each_kept stw, stfd
    li 3, 0
    blr
    .size setjmp, . - setjmp

    .global longjmp
    .type longjmp, @function
longjmp:
    each_kept lwz, lfd
    mtlr 5
    mtcr 6
    mr. 3, 4
    bnelr
    li 3, 1 /* setjmp never returns 0 again. */
    blr
    .size longjmp, . - longjmp

    .section .note.GNU-stack, "", @progbits
