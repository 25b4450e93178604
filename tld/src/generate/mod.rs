//! A plan to C or Rust text.

pub mod c_types;
mod record;
mod templates;
mod thunks;
mod wrapper;

pub use self::thunks::thunks;
pub use self::wrapper::wrapper;
