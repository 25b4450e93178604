//! Relinks a program so that it records its own function calls.
//!
//! The modules form two halves, which share only `schema`, `error`, `select` and the syntax tree
//! in `query`:
//!
//! ```text
//! link -> generate -> plan -> config, program, target -> schema      the linking half
//! export, query -> decode -> schema                                  the reading half
//! capture -> target, schema
//! ```

#![allow(dead_code)] // TEMPORARY: goes once the modules are wired together.

mod config;
mod error;
mod generate;
mod link;
mod plan;
mod program;
mod query;
mod schema;
mod select;
mod target;

#[cfg(feature = "cli")]
mod capture;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "cli")]
mod decode;
#[cfg(feature = "cli")]
mod export;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;

pub use error::Error;
