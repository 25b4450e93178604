//! A plan to C or Rust text.
