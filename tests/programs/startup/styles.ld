ENTRY(begin)
MEMORY { FLASH : ORIGIN = 0, LENGTH = 1M  RAM : ORIGIN = 0x20000000, LENGTH = 1M }
SECTIONS {
    .text : {
        KEEP(*(.vectors))
        q1 = .; LONG(LOADADDR(.data)) LONG(ADDR(.data)) LONG(SIZEOF(.data))
        q2 = .; LONG(ADDR(.bss)) LONG(SIZEOF(.bss))
        q3 = .; *(.text*) *(.rodata*) . = ALIGN(4);
    } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH
    .data : { p2 = .; *(.data*) . = ALIGN(4); p3 = .; } > RAM AT > FLASH
    .bss (NOLOAD) : { p4 = .; *(.bss*) . = ALIGN(4); p5 = .; } > RAM
    p1 = LOADADDR(.data);
    p6 = ORIGIN(RAM) + LENGTH(RAM);
}
