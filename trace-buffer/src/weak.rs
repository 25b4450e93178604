//! The recorder's functions, where `tld` has linked them in.
//!
//! Stable Rust has no weak references. So assembly makes a pointer to each function, which is null
//! in a program that was linked without `tld`.

use core::ffi::{c_char, c_void};

pub type Writer = unsafe extern "C" fn(context: *mut c_void, text: *const u8, length: usize);

cfg_select! {
    all(not(miri), any(
        all(target_os = "linux", target_arch = "x86_64"),
        all(
            any(target_os = "none", target_os = "rtems"),
            any(target_arch = "arm", target_arch = "riscv32", target_arch = "riscv64", target_arch = "sparc"),
        ),
    )) => {
        // Only the dynamic linker writes to these, and firmware has none.
        #[cfg(target_os = "linux")]
        macro_rules! section {
            ($symbol:literal) => { concat!(".data.rel.ro.", $symbol, ", \"aw\"") };
        }
        #[cfg(not(target_os = "linux"))]
        macro_rules! section {
            ($symbol:literal) => { concat!(".rodata.", $symbol, ", \"a\"") };
        }

        macro_rules! weak {
            ($name:ident = $symbol:literal: $function:ty) => {
                core::arch::global_asm!(
                    concat!(".weak ", $symbol),
                    concat!(".globl ", $symbol, "_if_linked"),
                    concat!(".hidden ", $symbol, ", ", $symbol, "_if_linked"),
                    concat!(".pushsection ", section!($symbol)),
                    ".balign {align}",
                    concat!($symbol, "_if_linked: .dc.a ", $symbol),
                    ".popsection",
                    align = const align_of::<usize>(),
                );
                unsafe extern "C" {
                    #[link_name = concat!($symbol, "_if_linked")]
                    pub safe static $name: Option<$function>;
                }
            };
        }
    }
    _ => {
        macro_rules! weak {
            ($name:ident = $symbol:literal: $function:ty) => {
                pub static $name: Option<$function> = None;
            };
        }
    }
}

weak!(START = "__tld_start": extern "C" fn());
weak!(STOP = "__tld_stop": extern "C" fn());
weak!(RESUME = "__tld_resume": extern "C" fn());
weak!(RESTART = "__tld_restart": extern "C" fn());
weak!(IS_RECORDING = "__tld_is_recording": extern "C" fn() -> bool);
weak!(TICK = "__tld_tick": extern "C" fn());
weak!(DRAIN = "__tld_drain": unsafe extern "C" fn(*mut u8, usize) -> usize);
weak!(DUMP = "__tld_dump": unsafe extern "C" fn(Writer, *mut c_void));
weak!(SELECT = "__tld_select": unsafe extern "C" fn(*const c_char, u32, u8, bool) -> usize);
