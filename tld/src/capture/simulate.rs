//! Running firmware under QEMU until it ends, and taking its rings.
//!
//! Firmware can end QEMU in an instant: by semihosting, a test device or a lock-up. So the rings are
//! in memory that QEMU shares with us, or are read as it ends, or failing that are copied at a
//! breakpoint on each way out.

use std::sync::atomic::Ordering;
use std::thread;

use super::assemble::cast_doubt;
use super::console::{self, Keyboard, Traffic};
use super::drained::Drained;
use super::gdb::Gdb;
use super::live::running::Rings;
use super::qemu::Invocation;
use super::rings::Layout;
use super::session::{Session, lost_contact};
use super::{Ending, Image, Recipient, Request, interrupt};
use crate::error::{Error, Result};
use crate::target::board::Board;

pub fn run(
    image: &Image,
    board: &Board,
    request: &Request,
    mut recipient: Recipient<'_>,
) -> Result<Ending> {
    let Some(simulator) = &board.simulator else {
        return Err(
            Error::new(format!("the board `{}` has no simulator", board.name)).help(
                "run the firmware on the board and use `tld dump`, or give --board a file with `extends` and a `[simulator]` table",
            ),
        );
    };
    let until = request
        .until
        .as_ref()
        .map(|symbol| image.require_code(symbol))
        .transpose()?;
    let (is_traced, feed) = match recipient {
        Recipient::Nobody => (false, None),
        Recipient::File(_) => (true, None),
        Recipient::Watch(feed) => (true, Some(feed)),
    };
    let layout = is_traced.then(|| Layout::of(image)).transpose()?;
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

    feed.inspect(|feed| feed.start(Vec::new()));

    let (mut doubts, traffic) = (Vec::new(), Traffic::default());
    let mut watched = feed.zip(layout.as_ref().map(Rings::new));
    // Once the firmware drains its rings, that is the better source: it misses nothing between polls.
    let look_at_rings = &mut |stub: &mut Gdb<_>| match &mut watched {
        Some((feed, rings)) if !traffic.has_drained.load(Ordering::Relaxed) => {
            rings.poll(stub, &mut |part| feed.part(part)).map(drop)
        }
        _ => Ok(()),
    };
    let (ending, copy, resets) = thread::scope(|scope| {
        let console = scope
            .spawn(|| console::show(output, awake, drained.as_mut(), &mut recipient, &traffic));
        let started = Session::start(socket, image, request, to_copy, &traffic.printed)
            .and_then(|session| Ok((session, qemu.watch_resets()?)));
        let outcome = match started {
            Ok((session, resets)) => {
                if layout.is_some() {
                    doubts.extend(shared_ring(cpus, session.cpus()));
                }
                let outcome = session.run(
                    &mut qemu,
                    until.unwrap_or_default(),
                    semihosting,
                    look_at_rings,
                );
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

    let Some((layout, drained)) = layout.as_ref().zip(drained) else {
        return Ok(ending);
    };
    let snapshot = match to_copy {
        None => Some(layout.read(|address, into| qemu.read(address, into))),
        Some(_) => copy.map(Ok),
    };
    match snapshot.transpose().map_err(lost_contact)? {
        Some(snapshot) => snapshot.parts().try_for_each(|part| recipient.take(part))?,
        None if drained.has_ours || feed.is_some() => {
            doubts.push("its last records are missing".into())
        }
        None => {
            return Err(Error::new("QEMU ended before the trace could be taken")
                .note(ending.to_string())
                .help(
                    "stop the run earlier with `--until`, or give the board's simulator its `ram`",
                ));
        }
    }
    let (schema, resets) = (layout.schema, resets.count());
    if schema.rings.noinit && resets > 0 && schema.script.is_some() {
        let doubt = "the script's tables and variables hold only what followed the last reset";
        doubts.push(cast_doubt(doubt.into(), "query the records instead"));
    }
    let earlier_runs = if schema.rings.noinit { 0 } else { resets };
    if earlier_runs > 0 && feed.is_some() {
        let starts = earlier_runs + 1;
        let doubt = format!(
            "the firmware started {starts} times, and records just before a reset may be missing, uncounted"
        );
        doubts.push(cast_doubt(doubt, "link with `--noinit SECTION`"));
    }
    let note = match &doubts[..] {
        [] => ending.note(),
        doubts => format!("{ending}; {}", doubts.join("; ")),
    };
    match recipient {
        Recipient::Nobody => {}
        Recipient::Watch(feed) => feed.end(note),
        Recipient::File(mut assembler) => {
            drained.warn_of_damage(assembler.stranded);
            assembler.know_of_earlier_runs(earlier_runs);
            assembler.finish(&note)?;
        }
    }
    Ok(ending)
}

/// Warns if several CPUs may write to one ring, and gives the warning's text.
fn shared_ring(rings: u32, cpus: usize) -> Option<String> {
    // Only an image with one ring does not check the CPU. Others count a surplus CPU's records as lost.
    (rings == 1 && cpus > 1).then(|| {
        let doubt = format!(
            "{cpus} CPUs share one ring, so the trace holds only if just one made traced calls"
        );
        cast_doubt(doubt, &format!("link with `--cpus {cpus}`"))
    })
}
