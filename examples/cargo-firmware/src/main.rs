//! `cargo run --example boot-counter` builds this, runs it under QEMU and saves trace.tld.

#![no_std]
#![no_main]

mod ramdisk;

use core::ffi::c_int;
use core::sync::atomic::{AtomicU32, Ordering};

use cortex_m::peripheral::syst::SystClkSource;
use cortex_m_rt::{entry, exception};
use cortex_m_semihosting::{debug, hprintln};
use littlefs2_sys as lfs;

use self::ramdisk::{CACHE_BYTES, Ramdisk};

/// 10 kHz on the board's 25 MHz clock.
const CYCLES_PER_TICK: u32 = 2500;

static TICKS: AtomicU32 = AtomicU32::new(0);

#[entry]
fn main() -> ! {
    static mut DISK: Ramdisk = Ramdisk::EMPTY;

    let mut timer = cortex_m::Peripherals::take().unwrap().SYST;
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(CYCLES_PER_TICK - 1);
    timer.clear_current();
    timer.enable_interrupt();
    timer.enable_counter();

    let config = DISK.config();
    // SAFETY: the configuration is whole, and its disk lasts for ever.
    check(unsafe { lfs::lfs_format(&mut lfs::lfs_t::default(), &config) });
    for _ in 0..3 {
        hprintln!("boot {}", count_boot(&config));
    }

    timer.disable_interrupt();
    trace_buffer::stop();
    hprintln!("{} ticks", TICKS.load(Ordering::Relaxed));
    exit(debug::EXIT_SUCCESS)
}

/// Adds one to the number in a file.
fn count_boot(config: &lfs::lfs_config) -> u32 {
    let (fs, file) = (&mut lfs::lfs_t::default(), &mut lfs::lfs_file_t::default());
    let mut cache = [0u8; CACHE_BYTES];
    let options = lfs::lfs_file_config {
        buffer: cache.as_mut_ptr().cast(),
        ..Default::default()
    };
    let flags = (lfs::lfs_open_flags_LFS_O_RDWR | lfs::lfs_open_flags_LFS_O_CREAT) as c_int;
    let mut count = 0u32;
    // SAFETY: nothing that littlefs points to moves before it is unmounted.
    unsafe {
        check(lfs::lfs_mount(fs, config));
        let name = c"boots".as_ptr();
        check(lfs::lfs_file_opencfg(fs, file, name, flags, &options));
        check(lfs::lfs_file_read(fs, file, (&raw mut count).cast(), 4));
        count += 1;
        check(lfs::lfs_file_rewind(fs, file));
        check(lfs::lfs_file_write(fs, file, (&raw const count).cast(), 4));
        check(lfs::lfs_file_close(fs, file));
        check(lfs::lfs_unmount(fs));
    }
    count
}

fn check(result: c_int) {
    assert!(result >= 0, "littlefs gave the error {result}");
}

#[exception]
fn SysTick() {
    on_tick(TICKS.load(Ordering::Relaxed) + 1);
}

// A call that the compiler has inlined cannot be seen.
#[inline(never)]
#[unsafe(no_mangle)]
extern "C" fn on_tick(number: u32) {
    TICKS.store(number, Ordering::Relaxed);
}

#[panic_handler]
fn panic(panic: &core::panic::PanicInfo<'_>) -> ! {
    trace_buffer::stop();
    hprintln!("{}", panic);
    exit(debug::EXIT_FAILURE)
}

fn exit(status: debug::ExitStatus) -> ! {
    loop {
        debug::exit(status);
    }
}
