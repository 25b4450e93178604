//! Firmware for QEMU's RISC-V `virt` machine, with start-up code of its own. It exits with 6.
#![no_std]
#![no_main]

core::arch::global_asm!(
    ".section .text.start, \"ax\"",
    ".globl _start",
    "_start:",
    "la sp, __stack_top",
    "la t0, __bss_start",
    "la t1, __bss_end",
    "1: sw zero, 0(t0)",
    "addi t0, t0, 4",
    "bltu t0, t1, 1b",
    "j {main}",
    main = sym main,
);

unsafe extern "C" {
    safe fn sum_three(a: i32, b: i32, c: i32) -> i32;
}

#[inline(never)]
#[unsafe(no_mangle)]
extern "C" fn halve(value: u64) -> i32 {
    (value >> 33) as i32
}

extern "C" fn main() -> ! {
    const TEST_DEVICE: *mut i32 = 0x10_0000 as _;
    let sum = sum_three(halve(core::hint::black_box(1 << 33)), 2, 3);
    // SAFETY: the machine has this register, and stops when it is written.
    unsafe { TEST_DEVICE.write_volatile(sum << 16 | 0x3333) };
    unreachable!()
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
