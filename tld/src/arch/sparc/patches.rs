//! It has no patches.

use super::Sparc;
use crate::arch::patches::{Patches, Patching};

impl Patches for Sparc {
    fn patching(&self) -> Option<Box<dyn Patching>> {
        None
    }
}
