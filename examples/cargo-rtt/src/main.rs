//! Logs with defmt on RTT channel 0, and streams its trace on channel 1. Serve that channel with your
//! debugger, and run `tld watch ELF --tcp HOST:PORT`.

#![no_std]
#![no_main]

use cortex_m::peripheral::syst::SystClkSource;
use cortex_m_rt::{entry, exception};
use rtt_target::{UpChannel, rtt_init};

/// 10 Hz on the board's 25 MHz clock.
const CYCLES_PER_TICK: u32 = 2_500_000;
const TRACE_CHANNEL_BYTES: usize = 1024;

#[entry]
fn main() -> ! {
    let channels = rtt_init! {
        up: {
            0: { size: 1024, name: "defmt" }
            1: { size: TRACE_CHANNEL_BYTES, name: "tld" }
        }
    };
    let (log, mut trace) = channels.up;
    rtt_target::set_defmt_channel(log);

    let mut timer = cortex_m::Peripherals::take().unwrap().SYST;
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(CYCLES_PER_TICK - 1);
    timer.clear_current();
    timer.enable_interrupt();
    timer.enable_counter();

    let mut tick = 0;
    loop {
        let degrees = read_sensor(tick);
        defmt::info!("{} degrees, heating: {}", degrees, regulate(degrees));
        send_trace(&mut trace);
        tick += 1;
        cortex_m::asm::wfi();
    }
}

/// Takes only what the channel is sure to hold. So with no debugger attached nothing waits, no packet
/// is cut, and the records that do not fit in the ring are counted.
fn send_trace(channel: &mut UpChannel) {
    if channel.is_empty() {
        let mut bytes = [0; TRACE_CHANNEL_BYTES - 1];
        let length = trace_buffer::drain_binary(&mut bytes);
        channel.write(&bytes[..length]);
    }
}

// A call that the compiler has inlined cannot be seen.
#[inline(never)]
#[unsafe(no_mangle)]
extern "C" fn read_sensor(tick: u32) -> u32 {
    18 + tick % 5
}

#[inline(never)]
#[unsafe(no_mangle)]
extern "C" fn regulate(degrees: u32) -> bool {
    degrees < 20
}

/// It only wakes the loop.
#[exception]
fn SysTick() {}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    cortex_m::asm::udf()
}
