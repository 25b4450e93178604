//! Patches the entries and exits of functions in a linked image.

#![allow(dead_code, unused_imports, reason = "the plan does not use it yet")]

mod request;

pub use self::request::{Doubt, Piece, Reach, Request, Source, Value};
