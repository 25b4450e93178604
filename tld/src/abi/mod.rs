//! Types and signatures as a call sees them, whichever CPU makes it.

pub mod layout;
pub mod passing;
mod signature;
mod table;

pub use layout::{Layout, Slot};
pub use passing::Passing;
pub use signature::{Parameter, Signature};
pub use table::TypeTable;
