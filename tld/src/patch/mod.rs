//! Patches the entries and exits of functions in a linked image.
//!
//! ```text
//! image -> functions -> flow        what the code is, and where control enters and leaves it
//! placement -> windows, hops        which instructions make way for a jump
//! trampolines -> check -> output    the new code, which is decoded again and then written
//! ```
//!
//! A [`Survey`] of the plain link tells the plan what can be done. A [`Patcher`] works out there
//! how much room the trampolines need, and patches the traced link, which has that room.

mod call_sites;
mod check;
mod flow;
mod functions;
mod hops;
mod image;
mod output;
mod patcher;
mod placement;
mod recording;
mod request;
mod survey;
mod trampolines;
mod unwinding;
mod windows;

pub use self::call_sites::Callee;
pub use self::output::Patched;
pub use self::patcher::{GENERAL, KEPT, Outcome, POOL, Patcher};
pub use self::recording::{Probed, Recording};
pub use self::request::{Doubt, Reach, Request};
pub use self::survey::Survey;
