//! The tracing language of `docs/language.md`.
//!
//! ```text
//! parse -> syntax -> check -> script -> host          over a trace, or over what a target saved
//!                                    -> plan::script  as C in the shims
//! ```

pub mod arithmetic;
mod check;
#[cfg(feature = "cli")]
pub mod host;
pub mod layout;
mod parse;
pub mod paths;
pub mod printf;
pub mod script;
pub mod syntax;

pub use check::{Image, check, spellings};
pub use parse::{parse, parse_captures};
