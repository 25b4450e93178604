//! The recorder's functions, where `tld` has linked them in.
//!
//! Stable Rust has no weak references. So assembly makes a pointer to each function, which is null
//! in a program that was linked without `tld`.
//!
//! `tld` adds only the parts of the recorder that a program refers to. So all that leads here is
//! inline, and makes its reference only where it is called.

use core::ffi::{c_char, c_void};
use core::slice;

pub type Writer = unsafe extern "C" fn(context: *mut c_void, text: *const u8, length: usize);
pub type Drain = unsafe extern "C" fn(into: *mut u8, size: usize) -> usize;

cfg_select! {
    all(not(miri), any(
        all(target_os = "linux", target_arch = "x86_64"),
        all(
            any(target_os = "none", target_os = "rtems"),
            any(
                target_arch = "aarch64", target_arch = "arm", target_arch = "riscv32", target_arch = "riscv64",
                target_arch = "sparc",
            ),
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
                #[inline]
                pub fn $name() -> Option<$function> {
                    unsafe extern "C" {
                        #[link_name = concat!($symbol, "_if_linked")]
                        safe static POINTER: Option<$function>;
                    }
                    // SAFETY: this has no instruction. It defines `POINTER`, once in each object.
                    #[allow(named_asm_labels)]
                    unsafe {
                        core::arch::asm!(
                            concat!(".ifndef ", $symbol, "_if_linked"),
                            concat!(".weak ", $symbol, ", ", $symbol, "_if_linked"),
                            concat!(".hidden ", $symbol, ", ", $symbol, "_if_linked"),
                            concat!(".pushsection ", section!($symbol)),
                            ".balign {align}",
                            concat!($symbol, "_if_linked: .dc.a ", $symbol),
                            ".popsection",
                            ".endif",
                            align = const align_of::<usize>(),
                            options(nomem, nostack, preserves_flags),
                        );
                    }
                    POINTER
                }
            };
        }
    }
    _ => {
        macro_rules! weak {
            ($name:ident = $symbol:literal: $function:ty) => {
                pub fn $name() -> Option<$function> {
                    None
                }
            };
        }
    }
}

weak!(start = "__tld_start": extern "C" fn());
weak!(stop = "__tld_stop": extern "C" fn());
weak!(resume = "__tld_resume": extern "C" fn());
weak!(restart = "__tld_restart": extern "C" fn());
weak!(is_recording = "__tld_is_recording": extern "C" fn() -> bool);
weak!(set_clock_rate = "__tld_set_clock_rate": extern "C" fn(usize));
weak!(tick = "__tld_tick": extern "C" fn());
weak!(drain = "__tld_drain": Drain);
weak!(drain_binary = "__tld_drain_binary": Drain);
weak!(dump = "__tld_dump": unsafe extern "C" fn(Writer, *mut c_void));
weak!(select = "__tld_select": unsafe extern "C" fn(*const c_char, u32, u8, bool) -> usize);
#[cfg(feature = "shell")]
weak!(save = "__tld_save": unsafe extern "C" fn(Writer, *mut c_void));
#[cfg(feature = "shell")]
weak!(rtrace = "__tld_rtrace": unsafe extern "C" fn(i32, *const *const u8, Writer, *mut c_void) -> i32);

/// Calls `call` with a writer and its context, which pass bytes on to `write` until it returns.
pub fn with_writer<T>(
    mut write: &mut dyn FnMut(&[u8]),
    call: impl FnOnce(Writer, *mut c_void) -> T,
) -> T {
    unsafe extern "C" fn forward(context: *mut c_void, bytes: *const u8, length: usize) {
        // SAFETY: `context` is the one below, and the recorder passes that many bytes.
        unsafe { (*context.cast::<&mut dyn FnMut(&[u8])>())(slice::from_raw_parts(bytes, length)) }
    }
    call(forward, (&raw mut write).cast())
}
