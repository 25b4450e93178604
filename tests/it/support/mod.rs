//! Builds C programs for a target, links them plain or traced, runs them and reads their traces.
//!
//! ```ignore
//! for target in Target::ALL {
//!     let program = Program::new(target).source("topic/sum.c");
//!     let run = program.trace(&["--trace", "add"]).run();
//!     run.assert_same_as(&program.plain().run());
//!     assert_eq!(run.calls(), ["> add(1, 2)", "< add = 3"]);
//! }
//! ```

mod background;
pub mod chip;
mod command;
pub mod cost;
mod image;
mod junk;
mod program;
mod random;
mod signatures;
mod target;
mod variant;

use std::path::{Path, PathBuf};

pub use background::{Background, eventually};
pub use command::{Outcome, Running, tld};
pub use image::{Image, Run, calls, events};
pub use program::Program;
pub use random::{Random, agrees};
pub use signatures::{PointerProgram, RandomProgram};
pub use target::Target;
pub use variant::Variant;

/// The flags that choose each linker of the host.
pub const LINKERS: [&str; 4] = [
    "-fuse-ld=bfd",
    "-fuse-ld=gold",
    "-fuse-ld=lld",
    "-fuse-ld=mold",
];

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}
