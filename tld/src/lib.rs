//! Relinks a program so that it records its own function calls.
//!
//! The `tld` command does that for any link. This library is for build scripts: see [`Build`], and
//! turn the default features off.
//!
//! The modules form two halves, which share only `schema`, `error`, `select`, `mangling` and
//! the syntax tree in `query`:
//!
//! ```text
//! link -> generate -> plan -> users_c, target -> program -> arch -> abi   the linking half
//! export, query -> analysis -> decode                                     the reading half
//! capture -> target, arch
//! cargo -> link
//! ```

#![cfg_attr(
    not(feature = "cli"),
    allow(dead_code, unused_imports, reason = "the command uses the rest")
)]

mod abi;
mod arch;
mod cargo;
mod config;
mod error;
mod generate;
mod link;
mod mangling;
mod os;
mod patch;
mod plan;
mod program;
mod query;
mod schema;
mod select;
mod target;
mod users_c;

#[cfg(feature = "cli")]
mod analysis;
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

pub use cargo::Build;
pub use error::Error;
