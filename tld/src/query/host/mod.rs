//! Runs scripts over traces, and prints what they find.

mod conversion;
mod machine;
mod output;
mod replay;
mod store;
#[cfg(test)]
mod tests;

pub use output::Format;
pub use replay::{Replay, check_for};
