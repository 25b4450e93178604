/* Reset, traps and setjmp for a LEON3 with eight register windows. */

#define WINDOWS 8
#define PSR_TRAPS 0x20
#define PSR_SUPERVISOR 0xC0
#define PSR_LEVEL 0xF00
#define PSR_FPU 0x1000
#define FRAME 96
#define TIMER_LEVEL 6

/* A write to a state register takes three instructions to show. */
.macro set_state register, first, second=%g0
    wr \first, \second, \register
    nop; nop; nop
.endm

.macro store_window
    .irp n, 0, 2, 4, 6
    std %l\n, [%sp + 4 * \n]
    std %i\n, [%sp + 32 + 4 * \n]
    .endr
.endm

.macro load_window
    .irp n, 0, 2, 4, 6
    ldd [%sp + 4 * \n], %l\n
    ldd [%sp + 32 + 4 * \n], %i\n
    .endr
.endm

/* From the invalid window, puts the oldest one on its stack and makes that the invalid one. */
.macro spill
    mov %g1, %l7
    rd %wim, %l3
    srl %l3, 1, %g1
    sll %l3, WINDOWS - 1, %l3
    or %l3, %g1, %g1
    save
    set_state %wim, %g1
    store_window
    restore
    mov %l7, %g1
.endm

/* Makes the invalid window valid, and the next older one invalid. */
.macro advance_invalid
    rd %wim, %l3
    sll %l3, 1, %l4
    srl %l3, WINDOWS - 1, %l3
    set_state %wim, %l3, %l4
.endm

.macro vectors count, handler
    .rept \count
    ba \handler
     rd %psr, %l0
    nop; nop
    .endr
.endm

    .section .text.traps, "ax"
    .global trap_table
trap_table:
    vectors 1, reset
    vectors 4, fault
    vectors 1, window_overflow
    vectors 1, window_underflow
    vectors 9 + TIMER_LEVEL, fault
    vectors 1, timer_interrupt
    vectors 256 - 17 - TIMER_LEVEL, fault

    .section .text.halt, "ax"
    /* `tld run` sees that the CPU stays in a trap, and says which. */
fault:
    ba fault
     nop

    /* With traps off, trap 0 halts the CPU, which ends QEMU. */
    .global _exit
    .type _exit, #function
_exit:
    rd %psr, %g1
    andn %g1, PSR_TRAPS, %g1
    set_state %psr, %g1
    ta 0
    .size _exit, . - _exit

    .text
    /* Nothing on this board resets the CPU, so a warm reset is a jump. */
    .global board_reset
board_reset:
reset:
    set PSR_FPU | PSR_SUPERVISOR | PSR_LEVEL, %g1
    set_state %psr, %g1
    set_state %wim, %g0, 2
    set trap_table, %g2
    set_state %tbr, %g2
    set __stack_top - FRAME, %sp
    clr %fp
    set_state %psr, %g1, PSR_LEVEL | PSR_TRAPS
    call board_main
     nop

window_overflow:
    spill
    jmp %l1
     rett %l2

window_underflow:
    advance_invalid
    restore
    restore
    load_window
    save
    save
    jmp %l1
     rett %l2

timer_interrupt:
    rd %wim, %l3
    srl %l3, %l0, %l3
    btst 1, %l3
    be 1f
     nop
    spill
1:  sub %fp, FRAME + 32, %sp
    rd %y, %l6
    st %g1, [%sp + FRAME]
    .irp n, 2, 4, 6
    std %g\n, [%sp + FRAME + 4 * \n]
    .endr

    /* The handler runs at the interrupt's level, which is how tld knows that it is one. */
    andn %l0, PSR_LEVEL, %l3
    or %l3, TIMER_LEVEL << 8, %l3
    set_state %psr, %l3
    set_state %psr, %l3, PSR_TRAPS
    call board_timer_interrupt
     nop
    set_state %psr, %l0

    wr %l6, %y
    ld [%sp + FRAME], %g1
    .irp n, 2, 4, 6
    ldd [%sp + FRAME + 4 * \n], %g\n
    .endr
    /* The handler's calls may have pushed the interrupted window out. */
    add %l0, 1, %l4
    and %l4, WINDOWS - 1, %l4
    rd %wim, %l3
    srl %l3, %l4, %l3
    btst 1, %l3
    be 2f
     nop
    advance_invalid
    restore
    load_window
    save
2:  set_state %psr, %l0
    jmp %l1
     rett %l2

    .global setjmp
    .type setjmp, #function
setjmp:
    st %sp, [%o0]
    st %o7, [%o0 + 4]
    retl
     clr %o0
    .size setjmp, . - setjmp

    .global longjmp
    .type longjmp, #function
longjmp:
    /* Going once round the windows puts every caller's on its stack, for `restore` to load. */
    .rept WINDOWS
    save %sp, -FRAME, %sp
    .endr
    .rept WINDOWS - 1
    restore
    .endr
    ld [%i0], %fp
    ld [%i0 + 4], %i7
    cmp %i1, 1
    addx %i1, 0, %i1 /* setjmp never returns 0 again. */
    ret
     restore %i1, 0, %o0
    .size longjmp, . - longjmp

    .section .note.GNU-stack, "", @progbits
