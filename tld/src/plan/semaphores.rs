//! USDT semaphores: the counters that `X_ENABLED()` from `dtrace -h` tests before a probe.

use serde::Serialize;
use trace_buffer::control::setting;

use super::Plan;
use crate::error::{Error, Result, Warning};
use crate::program::Program;
use crate::select::Point;

/// The settings of a probe that has to be reached.
pub const WANTED: u8 = setting::ENABLED | setting::TRIGGER | setting::STOP_TRIGGER;

#[derive(Serialize)]
pub struct Semaphore {
    pub symbol: String,
    probe: usize,
    /// No rule on the target can lower it.
    is_fixed: bool,
    /// A board has no constructor to raise the program's own with, so `--wrap` gives it ours.
    pub wrap: bool,
}

impl Plan {
    pub(super) fn add_semaphores(&mut self, program: &Program) -> Result<()> {
        let wrap = !self.port.system.is_process();
        let mut guarded: Vec<_> = (self.recorders.iter())
            .filter_map(|recorder| Some((recorder.probe, recorder.semaphore.clone()?)))
            .collect();
        guarded.dedup();
        for (probe, symbol) in guarded {
            let clauses = self.script.iter().flat_map(|plan| &plan.script.clauses);
            let mut sites = clauses.flat_map(|clause| &clause.sites);
            let is_scripted = sites.any(|site| site.probe == probe);
            let is_wanted = is_scripted || self.settings[probe] & WANTED != 0;
            if can_raise(program, &symbol, wrap)? {
                let is_fixed = if wrap { is_wanted } else { is_scripted };
                self.semaphores.push(Semaphore {
                    symbol,
                    probe,
                    is_fixed,
                    wrap,
                });
            } else if is_wanted {
                let name = self.schema.probes[probe].full_name(Point::Static);
                self.warnings.push(out_of_reach(&symbol, &name));
            }
        }
        Ok(())
    }
}

fn can_raise(program: &Program, symbol: &str, wrap: bool) -> Result<bool> {
    let definers = program.definers(symbol);
    if !wrap {
        return Ok(program.references(symbol) || !definers.is_empty() || program.has_lto);
    }
    // `--wrap` misses the references in the file that has the definition.
    for &definer in definers {
        if program.objects()[definer].has_static_probes()? {
            return Ok(false);
        }
    }
    Ok(!definers.is_empty())
}

fn out_of_reach(symbol: &str, probe: &str) -> Warning {
    let message =
        format!("cannot raise `{symbol}`, so `{probe}` is missed where the code tests that");
    Error::new(message).help("define it in a file of its own, without LTO, as `dtrace -G` does")
}
