//! What the debugging information says: signatures, types and inlining.

mod aggregates;
mod classes;
mod entries;
mod inlining;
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

pub use self::refusal::Refusal;
pub use self::search::pointed_to_signatures;
pub use self::units::producers;
use crate::abi::Signature;

/// For each symbol, its signature or the reason that it has none.
pub type Signatures = BTreeMap<String, Result<Signature, Refusal>>;
