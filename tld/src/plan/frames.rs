//! Whether records need frame tags: they do wherever calls may not end in the order of one stack.

use object::{Object, ObjectSymbol};

use crate::config::Tracer;
use crate::error::{Result, Warning};
use crate::os::Scheduler;
use crate::program::{Code, Hazard, Program, Routine, Startup};
use crate::target::Target;

/// With one of these in the program, a call may end without returning.
const LONG_JUMPS: [&str; 4] = ["longjmp", "_longjmp", "siglongjmp", "__longjmp_chk"];

/// Parts of the names of library code that sets the stack pointer for a non-local exit.
const UNWINDERS: [&str; 3] = ["longjmp", "restore_core_regs", "_Unwind_"];

/// A C library's start-up code, which may run after the firmware's own has initialised memory.
const LIBRARY_STARTUP: [&str; 3] = ["_start", "_mainCRTStartup", "_stack_init"];

/// Also warns if the firmware has tasks that its board cannot tell apart.
pub fn need_tags(
    tracer: &Tracer,
    program: &Program,
    target: &Target,
    startup: &Startup,
) -> Result<bool> {
    let switcher = match (target.system.scheduler(), &target.board) {
        // A shared library may do the jump.
        (Scheduler::Outside, _) => return Ok(true),
        (Scheduler::Firmwares, Some(board))
            if tracer.custom_generator().is_none() && board.context.task.is_none() =>
        {
            let switcher = stack_switcher(program, startup)?;
            if let Some(name) = &switcher {
                Warning::new(format!(
                    "`{name}` switches stacks, but the board `{}` cannot tell tasks apart",
                    board.name
                ))
                .note("all tasks will show as one, and some calls will have no duration")
                .help("give --board a file whose `context.task` identifies the running task")
                .warn();
            }
            switcher
        }
        _ => None,
    };
    let is_used = |symbol: &&str| program.defines(symbol) || program.references(symbol);
    Ok(switcher.is_some() || program.has_exceptions() || LONG_JUMPS.iter().any(is_used))
}

/// The first routine that can switch stacks once start-up is over.
fn stack_switcher(program: &Program, startup: &Startup) -> Result<Option<String>> {
    let Some(image) = program.image_code()? else {
        return Ok(None);
    };
    let routines = image.routines.iter();
    for routine in routines.filter(|routine| image.switches_stacks(routine)) {
        let aliases = image.starting_at(routine.section, routine.range.start);
        let mut names = aliases.iter().map(|alias| alias.name);
        let unwinds = (names.clone()).any(|name| UNWINDERS.iter().any(|part| name.contains(part)));
        // Start-up code in assembly may run on into a trap handler that has no symbol of its own.
        let only_starts = names
            .any(|name| startup.path.contains(name) || LIBRARY_STARTUP.contains(&name))
            && image.hazard(routine) != Some(Hazard::TrapReturn);
        if !unwinds && !only_starts && is_confirmed(program, &image, routine)? {
            return Ok(Some(routine.name.to_owned()));
        }
    }
    Ok(None)
}

/// A label without a size may be followed by constants that only look like code, so its object decides.
fn is_confirmed(program: &Program, image: &Code<'_>, routine: &Routine<'_>) -> Result<bool> {
    let mut symbols = image.elf.symbols();
    if routine.is_local
        || symbols.any(|symbol| symbol.size() > 0 && symbol.name() == Ok(routine.name))
    {
        return Ok(true);
    }
    for &object in program.definers(routine.name) {
        let code = program.code(object)?;
        let mut namesakes = code.routines.iter().filter(|own| own.name == routine.name);
        if namesakes.any(|own| code.switches_stacks(own)) {
            return Ok(true);
        }
    }
    // Assembly within C that is compiled at link time is in no object.
    Ok(program.has_lto && program.function(routine.name).is_some())
}
