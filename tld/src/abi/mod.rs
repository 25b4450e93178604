//! Types and signatures as a call sees them, whichever CPU makes it.

pub mod layout;
pub mod passing;
mod pieces;
mod signature;
mod table;

pub use layout::{Layout, Slot};
pub use passing::Passing;
pub use pieces::{Piece, Source, Value, in_registers};
pub use signature::{Parameter, Signature};
pub use table::TypeTable;
