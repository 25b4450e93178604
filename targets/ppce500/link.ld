ENTRY(_start)

/* QEMU clears whatever a segment covers at each reset, so .noinit is in none. */
PHDRS { text PT_LOAD FLAGS(5); data PT_LOAD; }

SECTIONS {
    . = 0x100000;
    .text : {
        KEEP(*(.text.start))
        /* QEMU is slow in a page that holds a breakpoint, so the way out has one to itself. */
        *(.text.halt)
        . = ALIGN(4096);
        *(.text .text.*)
    } :text
    .rodata : { *(.rodata .rodata.* .sdata2 .sdata2.*) }
    .eh_frame : { *(.eh_frame) }
    .init_array : ALIGN(4) {
        __init_array_start = .;
        KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*) .init_array))
        __init_array_end = .;
    }

    .data : ALIGN(4096) { *(.data .data.* .sdata .sdata.*) } :data
    .got : { *(.got2 .got) }
    .bss : ALIGN(8) { __bss_start = .; *(.sbss .sbss.* .bss .bss.* COMMON) . = ALIGN(8); __bss_end = .; } :NONE
    .noinit (NOLOAD) : { *(.noinit .noinit.*) } :NONE

    /* QEMU maps the first 64 MiB, and puts its device tree in the upper half. */
    __heap_start = ALIGN(8);
    __stack_top = 0x2000000;
    __heap_end = __stack_top - 256K;
}
