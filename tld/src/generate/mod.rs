//! A plan to C or Rust text.

pub mod c_types;
mod record;
mod templates;
mod wrapper;

pub use self::wrapper::wrapper;
