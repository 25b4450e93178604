//! What the probes of `sched`, `lockstat` and `heap` mean: who ran when, and what is wrong.
//!
//! Nothing here knows a kernel. Each part takes the events in order, once, and keeps only what is
//! alive in the traced program.

pub mod check;
pub mod heap;
pub mod roles;
pub mod schedule;
#[cfg(test)]
mod tests;
pub mod usage;
