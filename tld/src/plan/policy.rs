//! Which way in a function takes, where it has both a shim and a patch to choose from.

use super::gap::{Extent, Gap};
use crate::config::{Optimize, Tracer, Via};
use crate::error::{Error, Result};
use crate::program::Program;

/// Shims are faster, and patches smaller and quicker to link. This many shims cost little.
const FEW: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    OnlyShims,
    /// The user has asked for shims, so a patch is for what can have none.
    KeepsShims,
    /// A patch is for what a shim would miss.
    PrefersShims,
    /// A shim is for what a patch would miss.
    PrefersPatches,
    /// Imports still have shims.
    OnlyPatches,
}

/// Whether this link can patch at all. It is an error if it cannot and the user insists.
pub fn may_patch(tracer: &Tracer, program: &Program) -> Result<bool> {
    let obstacle = if tracer.custom_generator().is_some() {
        Some((
            "a generator written in C needs shims",
            "leave out the generator, or `via`",
        ))
    } else if program.image_bytes().is_none() {
        Some((
            "there is no linked image to patch yet",
            "make tld the linker, or leave out `via`",
        ))
    } else if program.cpu.patching().is_none() {
        Some(("there are no patches for this CPU", "leave out `via`"))
    } else {
        None
    };
    match (&tracer.options.via, obstacle) {
        (Some(via), Some((why, remedy))) if via.value == Via::Patch => {
            let error = Error::new(format!("cannot trace by patches: {why}"));
            Err(error.at(&via.place).help(remedy))
        }
        (via, _) => Ok(obstacle.is_none() && via.as_ref().is_none_or(|via| via.value != Via::Wrap)),
    }
}

impl Policy {
    /// Whether a function with this gap is patched instead, if that is better.
    pub fn would_patch(self, gap: &Gap) -> bool {
        gap.is_of_shim()
            && match self {
                Self::OnlyShims => false,
                Self::KeepsShims => gap.extent() == Extent::NotTraced,
                Self::PrefersShims | Self::PrefersPatches | Self::OnlyPatches => true,
            }
    }

    /// For a link that may patch, and that is asked for `count` functions.
    pub fn of(tracer: &Tracer, count: usize) -> Self {
        let options = &tracer.options;
        match options.optimize {
            _ if options
                .via
                .as_ref()
                .is_some_and(|via| via.value == Via::Patch) =>
            {
                Self::OnlyPatches
            }
            _ if options.wrapper.is_some() || options.shim.is_some() => Self::KeepsShims,
            Some(Optimize::Size) => Self::PrefersPatches,
            None if count > FEW => Self::PrefersPatches,
            Some(Optimize::Speed) | None => Self::PrefersShims,
        }
    }
}
