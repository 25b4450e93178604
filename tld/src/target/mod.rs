//! Boards, RTEMS BSPs, and the choice of compiler and Rust target.

pub mod board;
pub mod flags;
pub mod rtems;
mod rust;
pub mod toolchain;

use std::rc::Rc;

use self::board::Board;
pub use self::rust::for_rust;
use crate::arch::Cpu;
use crate::os::Kernel;

/// What the traced program runs on.
#[derive(Clone, Debug)]
pub struct Target {
    pub system: System,
    pub cpu: Cpu,
    /// An RTEMS BSP that no simulator is known for has none.
    pub board: Option<Board>,
    pub kernel: Option<Rc<Kernel>>,
}

/// It dereferences to all that `os/` knows of it. In lower case, it is a folder of `generators/`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum System {
    Linux,
    Rtems,
    Bare,
}
