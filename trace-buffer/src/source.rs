//! This crate's own text, for `tld` to compile for a target and to write out as headers.

include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// How a record is written, in C.
pub const PROTOCOL: &str = include_str!("ring/protocol.h");

/// A board's slow path, in C.
pub const STEPS: &str = include_str!("ring/steps.h");
