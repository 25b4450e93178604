//! The recorder behind the `tld` function tracer.
//!
//! `tld` compiles this crate with `--cfg tld_runtime` for the program that it links. The hidden
//! modules are shared with `tld` itself and may change in any release.
//!
//! ```text
//! runtime    the symbols that shims call, for boards and for Linux
//! control    whether recording is on, and for which probes
//! drain      a ring as lines of text         snapshot   a ring in a memory image, as frames
//! ring       blocks of records               format     what the words mean
//! ```

#![no_std]

#[cfg(test)]
extern crate std;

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
pub mod pattern;
#[cfg(not(tld_runtime))]
#[doc(hidden)]
pub mod probe;
#[doc(hidden)]
pub mod ring;
#[cfg(tld_runtime)]
mod runtime;
#[cfg(not(tld_runtime))]
#[doc(hidden)]
pub mod snapshot;
#[cfg(feature = "source")]
#[doc(hidden)]
pub mod source;
mod sync;
#[doc(hidden)]
pub mod table;
