//! It has no patches.

use super::RiscV;
use crate::arch::patches::{Patches, Patching};

impl Patches for RiscV {
    fn patching(&self) -> Option<Box<dyn Patching>> {
        None
    }
}
