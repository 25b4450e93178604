//! What the debugging information says: signatures, types and inlining.

mod aggregates;
mod classes;
mod conformance;
mod definitions;
mod entries;
mod inlining;
mod layouts;
mod locations;
mod lookup;
mod refusal;
mod rust_types;
mod search;
mod sections;
mod shapes;
mod signature;
mod source_names;
mod source_places;
mod spellings;
mod split;
mod subprograms;
mod type_names;
mod types;
mod units;
mod variables;
mod variants;
mod witnesses;

use std::collections::BTreeMap;

pub use self::definitions::{Described, Located};
pub use self::layouts::{Layouts, Shape, StructLayout};
pub use self::lookup::{Scope, Variable, variable_addresses};
pub use self::refusal::Refusal;
pub use self::search::pointed_to_signatures;
pub use self::shapes::{Shapes, TypeShape};
pub use self::source_places::source_places;
pub use self::units::producers;
pub use self::variables::part_paths;
pub use self::witnesses::Transfer;
use crate::abi::Signature;

/// For each symbol, its signature or the reason that it has none.
pub type Signatures = BTreeMap<String, Result<Signature, Refusal>>;
