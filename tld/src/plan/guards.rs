//! Guards on the calls by which a Linux program can take the clock away from the recorder.

use serde::Serialize;

use super::Plan;
use crate::config::Tracer;
use crate::program::Program;

/// Either can ask for strict seccomp mode, or make reading the time stamp counter fault.
const GUARDED: [&str; 2] = ["prctl", "syscall"];

/// What `generators/linux/guards.c.j2` is told.
#[derive(Clone, Debug, Serialize)]
pub struct Guard {
    pub symbol: &'static str,
    /// The guard's own symbol. It comes after the function's shim, or else in place of one.
    pub name: String,
}

impl Plan {
    pub(super) fn add_guards(&mut self, tracer: &Tracer, program: &Program) {
        let is_wanted = self.port.system.is_process()
            && program.image_bytes().is_some()
            && tracer.custom_generator().is_none();
        for symbol in GUARDED.into_iter().filter(|_| is_wanted) {
            let may_guard = program.function(symbol).is_some_and(|function| {
                (function.imported || program.is_from_c_library(function))
                    && program.can_be_wrapped(function)
                    && !program.wrapped_by_user.contains(symbol)
            });
            if !may_guard {
                continue;
            }
            let (real, mut name) = (format!("__real_{symbol}"), format!("__wrap_{symbol}"));
            let shims = self.functions.iter_mut().map(|shim| &mut shim.real);
            let thunks = self
                .thunks
                .iter_mut()
                .filter_map(|thunk| thunk.real.as_mut());
            for callee in shims.chain(thunks).filter(|callee| **callee == real) {
                name = format!("__tld_guard_{symbol}");
                callee.clone_from(&name);
            }
            self.guards.push(Guard { symbol, name });
        }
    }
}
