//! The recorder behind the `tld` function tracer.
//!
//! As a dependency, it lets a Rust program control its own tracing. The recorder itself is added
//! by `tld` or `tld::Build`. Without them the program still links, and these calls do nothing.
//!
//! ```
//! # fn mount() {}
//! trace_buffer::restart();
//! mount();
//! trace_buffer::stop();
//! trace_buffer::dump(|line| print!("{line}"));
//! ```
//!
//! On a board, the recorder masks interrupts as the CPU allows. With the feature
//! `critical-section` it uses the application's implementation of that crate, which must call
//! nothing that is traced. A [`Port`] replaces masking, the clock and the context together.
//!
//! `tld` compiles this crate with `--cfg tld_runtime` for the program that it links. The hidden
//! modules are shared with `tld` itself and may change in any release.
//!
//! ```text
//! runtime    the symbols that shims call, for boards and for Linux
//! control    whether recording is on, and for which probes
//! drain      a ring as lines of text         packet     the same in binary
//! snapshot   a ring in a memory image, as frames
//! ring       blocks of records               format     what the words mean
//! ```

#![no_std]
// SPARC has no stable toolchain, and no stable assembly.
#![cfg_attr(
    all(target_arch = "sparc", not(tld_runtime)),
    feature(asm_experimental_arch)
)]

#[cfg(test)]
extern crate std;

#[cfg(not(tld_runtime))]
mod api;
#[doc(hidden)]
pub mod checksum;
#[doc(hidden)]
pub mod control;
#[doc(hidden)]
pub mod drain;
#[doc(hidden)]
pub mod format;
#[doc(hidden)]
pub mod level;
#[doc(hidden)]
pub mod mirror;
#[doc(hidden)]
pub mod packet;
#[doc(hidden)]
pub mod pattern;
#[cfg(not(tld_runtime))]
mod port;
#[cfg(not(tld_runtime))]
#[doc(hidden)]
pub mod probe;
#[doc(hidden)]
pub mod ring;
#[cfg(tld_runtime)]
mod runtime;
#[cfg(feature = "shell")]
mod shell;
#[cfg(not(tld_runtime))]
#[doc(hidden)]
pub mod snapshot;
#[cfg(feature = "source")]
#[doc(hidden)]
pub mod source;
mod sync;
#[doc(hidden)]
pub mod table;
#[cfg(not(tld_runtime))]
mod weak;

#[cfg(feature = "shell")]
pub use shell::{rtrace, save, save_in_pages};
#[cfg(not(tld_runtime))]
pub use {
    api::{
        disable, drain, drain_binary, dump, enable, is_recording, restart, resume, set_clock_rate,
        start, stop, tick, trigger,
    },
    level::{Level, Levels},
    port::Port,
};
