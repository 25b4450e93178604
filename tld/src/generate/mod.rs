//! A plan to C or Rust text.

pub mod c_types;
mod captures;
mod custom;
mod kernel;
mod patches;
mod probes;
mod record;
mod rust;
mod script;
mod shell;
mod templates;
mod thunks;
mod wrapper;

pub use self::custom::{custom, used_sets};
pub use self::patches::{patches, recording};
pub use self::probes::recorder_name;
pub use self::rust::rust_wrapper;
pub use self::shell::shell;
pub use self::thunks::thunks;
pub use self::wrapper::wrapper;
