//! What the debugging information says: signatures, types and inlining.

mod aggregates;
mod classes;
#[allow(dead_code, reason = "the plan does not use it yet")]
mod definitions;
mod entries;
mod inlining;
#[allow(dead_code, reason = "the plan does not use it yet")]
mod locations;
mod refusal;
mod rust_types;
mod search;
mod signature;
mod source;
mod split;
mod subprograms;
mod type_names;
mod types;
mod units;

use std::collections::BTreeMap;

#[allow(unused_imports, reason = "the plan does not use it yet")]
pub use self::definitions::{Described, Entry, Located};
pub use self::refusal::Refusal;
pub use self::search::pointed_to_signatures;
pub use self::units::producers;
use crate::abi::Signature;

/// For each symbol, its signature or the reason that it has none.
pub type Signatures = BTreeMap<String, Result<Signature, Refusal>>;
