//! Guards on the calls by which a Linux program could meet the recorder.

use serde::Serialize;

use super::Plan;
use crate::config::Tracer;
use crate::program::Program;

/// Either can ask for strict seccomp mode, or make reading the time stamp counter fault.
const OF_CLOCK: [&str; 2] = ["prctl", "syscall"];
/// How a thread gets its name, beside `prctl`.
const OF_NAMES: [&str; 1] = ["pthread_setname_np"];
/// What glibc and musl export for setting a signal's handler.
const OF_SIGNALS: [&str; 8] = [
    "sigaction",
    "__sigaction",
    "signal",
    "bsd_signal",
    "ssignal",
    "sysv_signal",
    "__sysv_signal",
    "sigset",
];

/// What `generators/linux/guards.c.j2` is told.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Guards {
    of_clock: Vec<Guard>,
    of_names: Vec<Guard>,
    of_signals: Vec<Guard>,
    /// Whether the program cannot see a signal handler of the recorder's.
    hide_handlers: bool,
}

#[derive(Clone, Debug, Serialize)]
struct Guard {
    symbol: &'static str,
    /// The guard's own symbol. It comes after the function's shim, or else in place of one.
    name: String,
}

impl Guards {
    pub fn symbols(&self) -> impl Iterator<Item = &str> {
        let all = self.of_clock.iter().chain(&self.of_signals);
        all.chain(&self.of_names).map(|guard| guard.symbol)
    }
}

impl Plan {
    pub(super) fn add_guards(&mut self, tracer: &Tracer, program: &Program) {
        let is_wanted = self.port.system.is_process()
            && program.image_bytes().is_some()
            && tracer.custom_generator().is_none();
        if !is_wanted {
            return;
        }
        let may_guard = |symbol: &&str| {
            program.function(symbol).is_some_and(|function| {
                (function.imported || program.is_from_c_library(function))
                    && program.can_be_wrapped(function)
                    && !program.wrapped_by_user.contains(*symbol)
            })
        };
        let of_clock = OF_CLOCK.into_iter().filter(may_guard);
        self.guards.of_clock = of_clock.map(|symbol| self.guard(symbol)).collect();
        let of_names = OF_NAMES.into_iter().filter(may_guard);
        self.guards.of_names = of_names.map(|symbol| self.guard(symbol)).collect();
        let used = || {
            OF_SIGNALS
                .into_iter()
                .filter(|name| program.references(name))
        };
        // A library's handler would be left behind when it is unloaded.
        if program.is_executable() && used().all(|symbol| may_guard(&symbol)) {
            self.guards.hide_handlers = true;
            self.guards.of_signals = used().map(|symbol| self.guard(symbol)).collect();
        }
    }

    fn guard(&mut self, symbol: &'static str) -> Guard {
        let (real, mut name) = (format!("__real_{symbol}"), format!("__wrap_{symbol}"));
        let shims = self.functions.iter_mut().map(|shim| &mut shim.real);
        let thunks = self.thunks.iter_mut();
        let thunks = thunks.filter_map(|thunk| thunk.real.as_mut());
        for callee in shims.chain(thunks).filter(|callee| **callee == real) {
            name = format!("__tld_guard_{symbol}");
            callee.clone_from(&name);
        }
        Guard { symbol, name }
    }
}
