ENTRY(trap_table)

/* QEMU clears whatever a segment covers when it loads it, so .noinit is in none. */
PHDRS { text PT_LOAD FLAGS(5); data PT_LOAD; }

SECTIONS {
    . = 0x40000000;
    .text : {
        KEEP(*(.text.traps))
        /* QEMU is slow in a page that holds a breakpoint, so the way out has one to itself. */
        *(.text.halt)
        . = ALIGN(4096);
        *(.text .text.*)
    } :text
    .rodata : { *(.rodata .rodata.*) }
    .eh_frame : { *(.eh_frame) }
    .init_array : ALIGN(4) {
        __init_array_start = .;
        KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*) .init_array))
        __init_array_end = .;
    }

    /* Start-up copies this as it would from a PROM, so that a reset restores it. */
    __data_load = ALIGN(8);
    .data 0x40400000 : AT(__data_load) { __data_start = .; *(.data .data.*) . = ALIGN(8); __data_end = .; } :data
    .bss : { __bss_start = .; *(.bss .bss.* COMMON) . = ALIGN(8); __bss_end = .; } :NONE
    .noinit (NOLOAD) : { *(.noinit .noinit.*) } :NONE

    __heap_start = ALIGN(8);
    __stack_top = 0x44000000;
    __heap_end = __stack_top - 256K;
}
