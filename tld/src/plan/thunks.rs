//! The pieces of assembly that stand before a shim where C alone would change the program.

use std::collections::BTreeMap;

use serde::Serialize;

use super::traced::Traced;
use crate::abi::Passing;
use crate::arch::Cpu;
use crate::program::Assumptions;

/// What `generators/thunks.s.j2` is told of one thunk.
#[derive(Clone, Debug, Serialize)]
pub struct Thunk {
    pub symbol: String,
    pub shim: String,
    /// Where it jumps once the shim has recorded the entry. Without this it returns.
    pub real: Option<String>,
    /// An empty function, for the shim of a thunk that jumps to call in place of the real one.
    pub stand_in: Option<String>,
    pub stack_bytes: u32,
    pub stack_align: u32,
    pub integer_results: u32,
    pub float_results: u32,
    pub keeps_floats: bool,
    pub wide_vectors: bool,
}

pub struct Thunks {
    by_symbol: BTreeMap<String, Thunk>,
    /// The most bytes of arguments that a thunk can copy, given the reach of the CPU's instructions.
    largest_copy: Option<u32>,
    /// A user's generator or script may run any code in a shim.
    shims_use_floats: bool,
}

impl Thunks {
    pub fn new(cpu: &Cpu, shims_use_floats: bool) -> Self {
        Self {
            by_symbol: BTreeMap::new(),
            largest_copy: cpu.convention().largest_thunk_copy,
            shims_use_floats,
        }
    }

    /// Makes a function's entry a thunk that records and jumps on. Says whether that can be done.
    pub fn jumping(&mut self, function: &mut Traced) -> bool {
        let (shim, stand_in) = (
            format!("__tld_entry_{}", function.symbol),
            format!("__tld_skip_{}", function.symbol),
        );
        let Some(thunk) = self.add(&function.entry, &shim, function.passing) else {
            return false;
        };
        thunk.real = Some(std::mem::replace(&mut function.real, stand_in.clone()));
        thunk.stand_in = Some(stand_in);
        function.shim = shim;
        true
    }

    /// The way into a function for a caller that needs its registers kept. If that caller goes
    /// `by_address`, it becomes everyone's way, as a function has only one address.
    pub fn keeping(
        &mut self,
        function: &mut Traced,
        assumed: Assumptions,
        by_address: bool,
    ) -> Option<String> {
        let has_own = self.by_symbol.contains_key(&function.entry);
        let symbol = if has_own || by_address {
            function.entry.clone()
        } else if function.records_caller {
            // The shim's return address is in the thunk, so each call gets one that tells it apart.
            format!("__tld_near{}_{}", self.by_symbol.len(), function.symbol)
        } else {
            format!("__tld_near_{}", function.symbol)
        };
        let shim = if by_address && !has_own {
            format!("__tld_inner_{}", function.symbol)
        } else {
            function.shim.clone()
        };
        self.add(&symbol, &shim, function.passing)?.wide_vectors |= assumed.wide_vectors;
        function.shim = shim;
        Some(symbol)
    }

    fn add(&mut self, symbol: &str, shim: &str, passing: Passing) -> Option<&mut Thunk> {
        self.largest_copy
            .filter(|&largest| passing.stack_bytes <= largest)?;
        Some(
            self.by_symbol
                .entry(symbol.into())
                .or_insert_with(|| Thunk {
                    symbol: symbol.into(),
                    shim: shim.into(),
                    real: None,
                    stand_in: None,
                    stack_bytes: passing.stack_bytes,
                    stack_align: passing.stack_align,
                    integer_results: passing.integer_results,
                    float_results: passing.float_results,
                    keeps_floats: passing.has_floats || self.shims_use_floats,
                    wide_vectors: false,
                }),
        )
    }

    pub fn finish(self) -> Vec<Thunk> {
        self.by_symbol.into_values().collect()
    }
}
