//! Running firmware under QEMU until it ends, and taking its rings.
//!
//! Firmware can end QEMU in an instant: by semihosting, a test device or a lock-up. So the rings are
//! in memory that QEMU shares with us, or are read as it ends, or failing that are copied at a
//! breakpoint on each way out.

use std::sync::atomic::AtomicU64;
use std::thread;

use super::assemble::{Assembler, cast_doubt};
use super::console::{self, Keyboard};
use super::drained::Drained;
use super::file::TraceFile;
use super::qemu::Invocation;
use super::rings::{Layout, Snapshot};
use super::session::{Session, lost_contact};
use super::{Ending, Image, Output, Request, interrupt};
use crate::error::{Error, Result};
use crate::target::board::Board;

pub fn run(
    image: &Image,
    board: &Board,
    request: &Request,
    output: Option<Output>,
) -> Result<Ending> {
    let Some(simulator) = &board.simulator else {
        return Err(
            Error::new(format!("the board `{}` has no simulator", board.name)).help(
                "run the firmware on the board and use `tld dump`, or add a `[simulator]` table",
            ),
        );
    };
    let until = request
        .until
        .as_ref()
        .map(|symbol| image.require_code(symbol))
        .transpose()?;
    let layout = output.as_ref().map(|_| Layout::of(image)).transpose()?;
    let file = output.map(|output| TraceFile::start(output, image, Some(0)));
    let mut assembler = file.transpose()?.map(Assembler::new);
    let mut drained = layout.as_ref().map(|layout| Drained::new(layout.schema));
    let cpus = image.schema().map_or(1, |schema| schema.rings.cpus);

    let mut invocation = Invocation::new(simulator, &request.arguments, &image.path, cpus);
    let shared = |layout: &&Layout| invocation.ram.is_some_and(|ram| layout.lies_in(ram));
    let to_copy = layout.as_ref().filter(|layout| !shared(layout));
    let semihosting = invocation.has_semihosting();
    if to_copy.is_some() || !image.cpu().debugging().exits_through_device {
        invocation.add(["-no-shutdown"]);
    }
    interrupt::catch();
    let (mut qemu, socket) = invocation.start()?;
    let (input, output) = qemu.console();
    let (_keyboard, awake) = Keyboard::connect(input);

    let (mut doubts, printed) = (Vec::new(), AtomicU64::new(0));
    let (ending, copy, resets) = thread::scope(|scope| {
        let take = |part| assembler.as_mut().map_or(Ok(()), |to| to.take(part));
        let console =
            scope.spawn(|| console::show(output, awake, drained.as_mut(), take, &printed));
        let started = Session::start(socket, image, request, to_copy, &printed)
            .and_then(|session| Ok((session, qemu.watch_resets()?)));
        let outcome = match started {
            Ok((session, resets)) => {
                if layout.is_some() {
                    doubts.extend(shared_ring(cpus, session.cpus()));
                }
                let outcome = session.run(&mut qemu, until.unwrap_or_default(), semihosting);
                outcome.map(|(ending, copy)| (ending, copy, resets))
            }
            Err(_) => Err(Error::new(format!(
                "`{}` did not start the firmware",
                simulator.command[0]
            ))
            .help("see what it said above, and check the simulator's options")),
        };
        qemu.kill();
        console
            .join()
            .expect("the console does not panic")
            .and(outcome)
    })?;

    if let (Some(layout), Some(assembler), Some(drained)) = (&layout, assembler, drained) {
        let snapshot = match to_copy {
            None => Some(
                layout
                    .read(|address, into| qemu.read(address, into))
                    .map_err(lost_contact)?,
            ),
            Some(_) => copy,
        };
        let (schema, resets) = (layout.schema, resets.count());
        if schema.rings.noinit && resets > 0 && schema.script.is_some() {
            let doubt = "the script's tables and variables hold only what followed the last reset";
            doubts.push(cast_doubt(doubt.into(), "query the records instead"));
        }
        let earlier_runs = if schema.rings.noinit { 0 } else { resets };
        drained.warn_of_damage(assembler.stranded);
        save(
            assembler,
            drained.has_ours,
            snapshot,
            &ending,
            earlier_runs,
            doubts,
        )?;
    }
    Ok(ending)
}

/// Warns if several CPUs may write to one ring, and gives the warning's text.
fn shared_ring(rings: u32, cpus: usize) -> Option<String> {
    // With several rings a shim asks which CPU it is on, and counts the records of one that has none.
    (rings == 1 && cpus > 1).then(|| {
        let doubt = format!(
            "{cpus} CPUs share one ring, so the trace holds only if just one made traced calls"
        );
        cast_doubt(doubt, &format!("link with `--cpus {cpus}`"))
    })
}

/// Adds the rings to whatever the firmware has drained.
fn save(
    mut assembler: Assembler<'_>,
    has_drained: bool,
    snapshot: Option<Snapshot<'_>>,
    ending: &Ending,
    earlier_runs: u64,
    mut doubts: Vec<String>,
) -> Result<()> {
    match snapshot {
        Some(snapshot) => snapshot.save(&mut assembler)?,
        None if has_drained => doubts.push("what was not drained is missing".into()),
        None => {
            return Err(Error::new("QEMU ended before the trace could be taken")
                .note(ending.to_string())
                .help(
                    "stop the run earlier with `--until`, or give the board's simulator its `ram`",
                ));
        }
    }
    assembler.know_of_earlier_runs(earlier_runs);
    assembler.finish(&match &doubts[..] {
        [] => ending.note(),
        doubts => format!("{ending}; {}", doubts.join("; ")),
    })
}
