ENTRY(_start)

/* QEMU clears whatever a segment covers at each reset, so .noinit is in none. */
PHDRS { text PT_LOAD FLAGS(5); data PT_LOAD; tls PT_TLS; }

SECTIONS {
    . = 0x80000000;
    .text : {
        KEEP(*(.text.start))
        /* QEMU is slow in a page that holds a breakpoint, so the way out has one to itself. */
        *(.text.halt)
        . = ALIGN(4096);
        *(.text .text.*)
    } :text
    .rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
    .eh_frame : { *(.eh_frame) }
    .init_array : ALIGN(4) {
        __init_array_start = .;
        KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*) .init_array))
        __init_array_end = .;
    }
    .fini_array : {
        __fini_array_start = .;
        KEEP(*(SORT_BY_INIT_PRIORITY(.fini_array.*) .fini_array))
        __fini_array_end = .;
    }

    .data : ALIGN(4096) { *(.data .data.* .sdata .sdata.*) } :data
    /* picolibc keeps errno here. The harts share the one copy. */
    .tdata : ALIGN(16) { *(.tdata .tdata.*) } :data :tls
    .tbss : { *(.tbss .tbss.*) } :data :tls
    .bss : ALIGN(8) {
        __bss_start = .;
        /* The linker gives .tbss no room of its own. */
        . += SIZEOF(.tbss) + 16;
        *(.sbss .sbss.* .bss .bss.* COMMON)
        . = ALIGN(8);
        __bss_end = .;
    } :NONE
    .noinit (NOLOAD) : { *(.noinit .noinit.*) } :NONE

    __tls_base = SIZEOF(.tdata) ? ADDR(.tdata) : ADDR(.tbss);
    __heap_start = ALIGN(16);
    __stack_top = 0x84000000;
    __stack_size = 256K;
    __heap_end = __stack_top - 2 * __stack_size;
}
