/* Reset and trap entry for QEMU's virt machine. Two harts run; any others sleep. */

    .section .text.start, "ax"
    .global _start
_start:
    csrr a0, mhartid
    li t0, 2
    bgeu a0, t0, halt
    la t0, trap
    csrw mtvec, t0
    la tp, __tls_base
    la sp, __stack_top
    bnez a0, second_hart

    la t0, __bss_start
    la t1, __bss_end
1:  bgeu t0, t1, 2f
    sw zero, (t0)
    addi t0, t0, 4
    j 1b
2:  tail board_main

second_hart:
    lui t0, %hi(__stack_size)
    sub sp, sp, t0
    call board_second_hart
    /* `tld run` sees a hart that stays in a trap, and says why it came. */
halt:
    csrw mie, zero
1:  wfi
    j 1b

.macro each_temporary operation
    .set slot, 0
    .irp register, ra, t0, t1, t2, t3, t4, t5, t6, a0, a1, a2, a3, a4, a5, a6, a7
    \operation \register, slot(sp)
    .set slot, slot + 4
    .endr
.endm

    .section .text.trap, "ax"
    .balign 4
trap:
    addi sp, sp, -64
    each_temporary sw
    csrr t0, mcause
    bltz t0, 1f
    tail halt
1:  call board_timer_interrupt
    each_temporary lw
    addi sp, sp, 64
    mret
