//! What a patch would harm, though the function's code could take one.

use std::collections::HashMap;

use object::Object;

use super::gap::Gap;
use super::wanted::Wanted;
use crate::patch::Survey;
use crate::program::{Binding, Code, Hazard, Routine, Startup};

pub struct Hindrances<'a> {
    code: &'a Code<'a>,
    startup: &'a Startup,
    routines: HashMap<u64, &'a Routine<'a>>,
}

impl<'a> Hindrances<'a> {
    /// `code` is the image's.
    pub fn new(code: &'a Code<'a>, startup: &'a Startup) -> Self {
        let routines = code.routines.iter();
        Self {
            code,
            startup,
            routines: routines.map(|each| (each.range.start, each)).collect(),
        }
    }

    /// Why a function must not be patched, or only at its entry.
    pub fn of(&self, wanted: &Wanted<'_>, survey: &Survey<'_>) -> Option<Gap> {
        let (function, startup) = (&wanted.candidate.function, self.startup);
        let (symbol, is_named) = (&function.symbol, wanted.named_by.is_some());
        let value = function.value?;
        let routine = self.routines.get(&self.code.cpu.code_address(value));
        let hazard = routine.and_then(|routine| self.code.hazard(routine));
        let is_early = is_early(startup, symbol);
        let is_local = function.binding == Binding::Local;
        let hindrances = [
            (
                value == self.code.elf.entry() || startup.stackless.contains(symbol),
                Gap::BeforeStack,
            ),
            (
                is_early && is_local && wanted.demanded_by().is_none(),
                Gap::Startup,
            ),
            (is_early && !is_local, Gap::CalledEarly),
            (function.is_indirect, Gap::Resolver),
            (
                // A patch follows the return of a compiled handler, which has a stack.
                hazard == Some(Hazard::TrapReturn) && !survey.finds_exits(value)
                    || startup.fault_handlers.contains(symbol) && !is_named,
                Gap::TrapHandler,
            ),
            (hazard == Some(Hazard::Context) && !is_named, Gap::Naked),
            (hazard == Some(Hazard::Context), Gap::SwitchesContext),
        ];
        (hindrances.into_iter()).find_map(|(applies, gap)| applies.then_some(gap))
    }
}

/// Whether start-up code runs it before memory is initialised.
pub fn is_early(startup: &Startup, symbol: &str) -> bool {
    startup.path.contains(symbol) || startup.callees.contains(symbol)
}
