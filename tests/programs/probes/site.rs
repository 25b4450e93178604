//! Probes in Rust, as a library for a C `main`.
#![no_std]
#![deny(warnings)]

use trace_buffer::probe;

struct Request {
    id: u32,
}

fn measure<T>() {
    probe!(rust, generic, trace_info, size = size_of::<T>() as u8);
}

#[unsafe(no_mangle)]
extern "C" fn run(offset: i16) {
    let (request, total, ratio) = (Request { id: 7 }, u64::MAX, 0.5_f32);
    probe!(rust, nothing, 0);
    probe!(http-client, typed, MODULE, request.id, offset, total, ratio, offset < 0, mean = -2.25_f64, c"GET",);
    measure::<u16>();
    measure::<u64>();
}
