//! Runs scripts over traces, and prints what they find.

mod callers;
mod captured;
mod conversion;
mod doubts;
mod machine;
mod moment;
mod output;
mod recorded;
mod replay;
mod store;
pub mod terminal;
#[cfg(test)]
mod tests;

pub use output::Format;
pub use recorded::{Recorded, linked_script};
pub use replay::{Replay, check_for};
