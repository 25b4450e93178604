ENTRY(_start)

/* QEMU clears whatever a segment covers at each reset, so .noinit is in none. */
PHDRS { text PT_LOAD FLAGS(5); data PT_LOAD; }

SECTIONS {
    /* QEMU puts its device tree below this. */
    . = 0x40200000;
    .text : {
        KEEP(*(.text.start))
        /* QEMU is slow in a page that holds a breakpoint, so the way out has one to itself. */
        *(.text.halt)
        . = ALIGN(4096);
        *(.text .text.*)
    } :text
    .rodata : { *(.rodata .rodata.*) }
    .eh_frame : { *(.eh_frame) }
    .init_array : ALIGN(8) {
        __init_array_start = .;
        KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*) .init_array))
        __init_array_end = .;
    }

    .data : ALIGN(4096) { *(.data .data.*) } :data
    .got : { *(.got .got.plt) }
    .bss : ALIGN(16) { __bss_start = .; *(.bss .bss.* COMMON) . = ALIGN(16); __bss_end = .; } :NONE
    .noinit (NOLOAD) : { *(.noinit .noinit.*) } :NONE

    __heap_start = ALIGN(16);
    __stack_top = 0x44000000;
    __heap_end = __stack_top - 256K;
}
