//! Boards, RTEMS BSPs, and the choice of compiler and Rust target.

pub mod board;
pub mod rtems;
pub mod toolchain;
