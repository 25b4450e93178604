//! A method, a trait's method, a generic function, an enum, and two functions with one body.
#![no_std]

use core::hint::black_box;

struct Meter(u32);

/// A number, and something that takes no room.
struct Reading(f32, [u8; 0]);

trait Scale {
    fn scale(&mut self, factor: u32);
}

impl Meter {
    #[inline(never)]
    fn add(&mut self, amount: u32) -> u32 {
        self.0 += amount;
        self.0
    }
}

impl Scale for Meter {
    #[inline(never)]
    fn scale(&mut self, factor: u32) {
        self.0 *= factor;
    }
}

#[inline(never)]
fn widen<T: Into<i64>>(value: T) -> i64 {
    value.into() * 3
}

#[inline(never)]
fn settle(reading: Option<u32>) -> (Reading, [u8; 0]) {
    (Reading(reading.unwrap_or(9) as f32, []), [])
}

#[inline(never)]
#[unsafe(no_mangle)]
fn open_valve(valve: u32) -> u32 {
    black_box(valve) + 1
}

#[inline(never)]
#[unsafe(no_mangle)]
fn close_valve(valve: u32) -> u32 {
    black_box(valve) + 1
}

#[unsafe(no_mangle)]
extern "C" fn run() {
    let mut meter = Meter(black_box(1));
    black_box(black_box(&mut meter).add(black_box(5)));
    black_box(&mut meter).scale(black_box(3));
    black_box((widen(black_box(7_u8)), widen(black_box(-300_i16))));
    black_box((settle(black_box(Some(12))), settle(black_box(None))));
    black_box((open_valve(black_box(1)), close_valve(black_box(2))));
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
