ENTRY(Reset_Handler)

MEMORY {
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 4M
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 4M
}

/* QEMU clears whatever a segment covers at each reset, so .noinit is in none. */
PHDRS { text PT_LOAD FLAGS(5); data PT_LOAD; }

SECTIONS {
    .text : {
        KEEP(*(.vectors))
        /* QEMU is slow in a page that holds a breakpoint, so the ways out have one to themselves. */
        *(.text.halt)
        . = ALIGN(4096);
        *(.text .text.*)
    } > FLASH :text
    .rodata : { *(.rodata .rodata.*) } > FLASH
    .ARM.extab : { *(.ARM.extab*) } > FLASH
    .ARM.exidx : { __exidx_start = .; *(.ARM.exidx*) __exidx_end = .; } > FLASH
    .init_array : ALIGN(4) {
        __init_array_start = .;
        KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*) .init_array))
        __init_array_end = .;
    } > FLASH
    .fini_array : {
        __fini_array_start = .;
        KEEP(*(SORT_BY_INIT_PRIORITY(.fini_array.*) .fini_array))
        __fini_array_end = .;
    } > FLASH

    .data : ALIGN(8) { __data_start = .; *(.data .data.* .got .got.*) . = ALIGN(8); __data_end = .; } > RAM AT > FLASH :data
    __data_load = LOADADDR(.data);
    .bss : { __bss_start = .; *(.bss .bss.* COMMON) . = ALIGN(8); __bss_end = .; } > RAM :NONE
    .noinit (NOLOAD) : { *(.noinit .noinit.*) } > RAM :NONE

    __heap_start = ALIGN(8);
    __stack_top = ORIGIN(RAM) + LENGTH(RAM);
    __heap_end = __stack_top - 256K;
}
