//! What becomes of calls in code that cannot mask interrupts.

use object::{Object, ObjectSection};

use crate::arch::{CpuPort, Habits, Text};
use crate::error::{Result, Warning};
use crate::program::{Code, Program};
use crate::target::board::{Board, Clock, Counter, Unprivileged};

/// What the image's code may do, or else that of the objects.
pub fn habits(program: &Program) -> Result<Habits> {
    let files: Vec<_> = match program.image_code()? {
        Some(image) => vec![image],
        None => {
            let objects = 0..program.objects().len();
            objects
                .filter_map(|object| program.code(object).ok())
                .collect()
        }
    };
    let sections: Vec<_> = files.iter().flat_map(loaded_sections).collect();
    Ok(program.cpu.habits(&sections))
}

fn loaded_sections<'a>(code: &'a Code<'_>) -> impl Iterator<Item = Text<'a>> {
    let loaded = code.elf.sections().filter(super::memory::is_allocated);
    loaded.map(|section| {
        let start = section.address();
        code.text(
            section.index(),
            &(start..start.saturating_add(section.size())),
        )
    })
}

/// `None` for a program that has no such code. `calls_out` tells whether the port runs the program's.
pub fn choose(
    (board, clock): (&Board, &Clock),
    port: &CpuPort,
    habits: Habits,
    calls_out: bool,
) -> Option<Unprivileged> {
    let is_open = |address| !port.privileged.iter().any(|range| range.contains(&address));
    let reaches_clock = matches!(clock.counter, Counter::Address(address) if is_open(address))
        && clock.setup.iter().all(|write| is_open(write.address));
    let can_record = port.has_atomics && reaches_clock && !calls_out;
    let asked = board
        .context
        .unprivileged
        .filter(|_| !port.privileged.is_empty());
    let wanted = match asked {
        Some(Unprivileged::Never) => return None,
        Some(asked) => asked,
        None if !habits.drops_privilege => return None,
        None if habits.protects_memory => {
            Warning::new("calls in unprivileged code will be neither recorded nor counted")
                .note("the program uses the MPU, so a shim might fault if it touched the recorder's memory")
                .help("if such code may write .bss, give the board's [context] `unprivileged = \"record\"`")
                .warn();
            Unprivileged::Skip
        }
        // The expression may read a privileged register.
        None if board.context.interrupt.is_some() => Unprivileged::Count,
        None => Unprivileged::Record,
    };
    Some(match wanted {
        Unprivileged::Record if !can_record => Unprivileged::Count,
        wanted => wanted,
    })
}
