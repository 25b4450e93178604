//! How much of the `rtrace` command a program needs. One that uses none of it pays for none.

use object::{Object, ObjectSymbol};

use crate::error::{Error, Result};
use crate::program::{Function, Program};
use crate::target::System;

/// RTEMS's calls for controlling a trace, after `rtems_trace_`.
#[rustfmt::skip]
const RTEMS_CALLS: [&str; 17] = [
    "buffering_start", "buffering_stop", "buffering_resume", "buffering_present",
    "buffering_finished", "buffering_triggered", "buffering_mode", "buffering_buffer_size",
    "buffering_buffer_in", "names", "names_size", "enables", "enables_size", "enable_set",
    "triggers", "triggers_size", "trigger_set",
];

/// Those that only serve to read rtems-tld's records.
const RTEMS_READING_CALLS: [&str; 2] = ["rtems_trace_buffering_buffer", "rtems_trace_signatures"];

/// The member of RTEMS's library whose place our command takes.
const STOCK_COMMAND: &str = "main_rtrace";

#[derive(Clone, Copy, Debug)]
pub struct ShellUse {
    pub has_command: bool,
    pub can_save: bool,
    pub has_rtems_command: bool,
    pub has_rtems_calls: bool,
    /// Whether `TLD_SELECT` can choose probes, which is so for every Linux program.
    pub reads_environment: bool,
}

impl ShellUse {
    /// `None` if the program neither has the command nor chooses probes by name.
    pub fn of(program: &Program, system: System) -> Result<Option<Self>> {
        refuse_own_reader(program)?;
        let has_rtems_command = program.references("rtems_shell_RTRACE_Command");
        let is_called = |call: &&str| program.references(&format!("rtems_trace_{call}"));
        let uses = Self {
            has_command: has_rtems_command || program.references("__tld_rtrace"),
            can_save: has_rtems_command || program.references("__tld_save"),
            has_rtems_command,
            has_rtems_calls: RTEMS_CALLS.iter().any(is_called),
            reads_environment: system.is_process(),
        };
        let is_used =
            uses.has_command || uses.can_save || uses.has_rtems_calls || uses.reads_environment;
        Ok((is_used || program.references("__tld_select")).then_some(uses))
    }
}

/// Whether this is one of RTEMS's own tracing functions, which the traced image will not have.
pub fn is_replaced(function: &Function, program: &Program) -> bool {
    let symbol = function.symbol.as_str();
    let object = function.object.map(|index| &program.objects()[index]);
    let call = symbol.strip_prefix("rtems_trace_");
    call.is_some_and(|call| RTEMS_CALLS.contains(&call))
        || RTEMS_READING_CALLS.contains(&symbol)
        || object.is_some_and(|file| file.to_string().contains(STOCK_COMMAND))
}

fn refuse_own_reader(program: &Program) -> Result<()> {
    if !RTEMS_READING_CALLS
        .iter()
        .any(|call| program.references(call))
    {
        return Ok(());
    }
    let objects = program.objects().iter();
    for file in objects.filter(|file| file.is_elf() && !file.to_string().contains(STOCK_COMMAND)) {
        let object = file.parse()?;
        let is_called = |call: &&&str| {
            object
                .symbol_by_name(call)
                .is_some_and(|symbol| symbol.is_undefined())
        };
        if let Some(call) = RTEMS_READING_CALLS.iter().find(is_called) {
            let message = format!(
                "`{file}` calls `{call}` to read records in rtems-tld's format, which tld does not write"
            );
            return Err(Error::new(message).help(
                "use tld_save() of tld.h, or rtems-tld's own generator: -P PREFIX/share/rtems/trace-linker",
            ));
        }
    }
    Ok(())
}
