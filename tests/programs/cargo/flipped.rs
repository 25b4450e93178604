//! Cortex-M firmware that says where its stack is.
#![no_std]
#![no_main]

use core::hint::black_box;

use cortex_m_semihosting::{debug, hprintln};

static mut DATA: u32 = 1;

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn halve(number: u32) -> u32 {
    number / 2
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let is_below = cortex_m::register::msp::read() < (&raw const DATA).addr() as u32;
    black_box(halve(8));
    hprintln!("the stack is below the data: {}", is_below);
    debug::exit(debug::EXIT_SUCCESS);
    loop {}
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    debug::exit(debug::EXIT_FAILURE);
    loop {}
}
