//! A plan to C or Rust text.
pub mod c_types;
