//! What a program demands of any code that is added to it.

use super::{Program, own_first};
use crate::arch::LandingPads;

/// The routines that start to unwind the stack, in each kind of unwinder.
const RAISERS: [&str; 3] = [
    "_Unwind_RaiseException",
    "__gnu_Unwind_RaiseException",
    "_Unwind_SjLj_RaiseException",
];

impl Program {
    /// Whether the image has an unwinder of its own, with which an exception can leave a function.
    pub fn has_exceptions(&self) -> bool {
        RAISERS.iter().any(|symbol| self.defines(symbol))
    }

    /// Whether an indirect branch must land on a marked instruction. The program's own objects
    /// count as well as the image, since a linker may drop the mark or be told to force it.
    pub fn landing_pads(&self) -> Option<LandingPads> {
        let own = own_first(&self.objects).take_while(|file| file.member.is_none());
        let mut files = self.image.iter().chain(own);
        files.find_map(|file| self.cpu.landing_pads(&file.parse().ok()?))
    }
}
