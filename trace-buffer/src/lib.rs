//! The recorder behind the `tld` function tracer.

#![no_std]

#[doc(hidden)]
pub mod format;
#[doc(hidden)]
pub mod level;
#[doc(hidden)]
pub mod pattern;
