//! Firmware with a `critical-section` implementation that counts, and perhaps a whole port.

#![no_std]
#![no_main]

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use cortex_m_semihosting::{debug, hprint, hprintln};

unsafe extern "C" {
    safe fn sum_three(a: i32, b: i32, c: i32) -> i32;
}

static ENTERED: AtomicU32 = AtomicU32::new(0);

/// No interrupt is ever enabled, so there is nothing to mask.
struct Board;

critical_section::set_impl!(Board);

unsafe impl critical_section::Impl for Board {
    unsafe fn acquire() -> bool {
        ENTERED.fetch_add(1, Relaxed);
        true
    }

    unsafe fn release(state: bool) {
        assert!(state);
    }
}

#[cfg(feature = "port")]
trace_buffer::set_port!(Board);

unsafe impl trace_buffer::Port for Board {
    fn mask() -> usize {
        0x1234
    }

    unsafe fn unmask(state: usize) {
        assert_eq!(state, 0x1234);
    }

    fn clock() -> u64 {
        static NOW: AtomicU32 = AtomicU32::new(0);
        NOW.fetch_add(1, Relaxed).into()
    }

    fn in_interrupt() -> bool {
        false
    }

    fn task() -> u32 {
        77
    }
}

#[cortex_m_rt::entry]
fn main() -> ! {
    sum_three(0, 0, 0);
    trace_buffer::restart();
    let sum = sum_three(1, 2, 3);
    trace_buffer::tick();
    hprintln!(
        "{}, entered critical sections: {}",
        sum,
        ENTERED.load(Relaxed) > 0
    );
    if cfg!(feature = "port") {
        let mut text = [0; 50];
        while let length @ 1.. = trace_buffer::drain(&mut text) {
            hprint!("{}", str::from_utf8(&text[..length]).unwrap());
        }
    } else {
        trace_buffer::dump(|line| hprint!("{}", line));
    }
    loop {
        debug::exit(debug::EXIT_SUCCESS);
    }
}

#[panic_handler]
fn panic(panic: &core::panic::PanicInfo<'_>) -> ! {
    hprintln!("{}", panic);
    loop {
        debug::exit(debug::EXIT_FAILURE);
    }
}
