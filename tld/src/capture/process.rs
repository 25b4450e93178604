//! Running a Linux program, whose own collector writes the trace.

use std::fs::File;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path;
use std::process::{Command, ExitStatus};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use super::file::TraceFile;
use super::{Ending, Image, Output, Request, interrupt, place};
use crate::decode::{Trace, collector};
use crate::error::{Error, Result, say};

/// How often to look for Ctrl-C.
const POLL: Duration = Duration::from_millis(20);
/// A signal to our whole group reaches the program too. If it outlasts this, tld passes it on.
const FORWARD_AFTER: Duration = Duration::from_millis(200);
/// How long the program then has to end by itself.
const KILL_AFTER: Duration = Duration::from_secs(2);
/// How long children may outlive the program before tld says that it is waiting for them.
const MENTION_AFTER: Duration = Duration::from_millis(200);
const LEFT_RUNNING: &str =
    "the program's children are left running, and their later records are not saved";

pub fn run(image: &Image, request: &Request, output: Option<Output>) -> Result<Ending> {
    // The C library would hand a foreign image to the shell, as a script.
    if image.cpu().debugging().process_trap.is_none() {
        let path = image.path.display();
        return Err(Error::new(format!(
            "`{path}` is not for this machine, and names no board"
        ))
        .help(crate::target::board::Board::advice()));
    }
    let cannot_run = |reason| Error::io("run", &image.path, reason);
    // A bare name would be looked for in PATH.
    let mut command = Command::new(path::absolute(&image.path).map_err(cannot_run)?);
    command.arg0(&image.path).args(&request.arguments);
    if let Some(output) = &output {
        output.reserve(image.schema()?.identity)?;
        command.env("TLD_OUTPUT", output.temporary_path());
    }
    if request.is_watched {
        command.env("TLD_WATCHED", "1");
    }
    if request.prints_to_stderr {
        command.stdout(std::io::stderr());
    }
    interrupt::catch();
    interrupt::pass_on_ignored(&mut command);
    interrupt::tie_to_us(&mut command);

    let children = Children {
        output: output.as_ref(),
        timeout: request.timeout,
        start: Instant::now(),
    };
    let mut ending = match &request.until {
        None => {
            let mut child = command.spawn().map_err(cannot_run)?;
            let process = child.id();
            let ending = watch(process, request, || {
                child.wait().map(ending_of).map_err(cannot_run)
            })?;
            children.wait(ending, || None)
        }
        Some(symbol) => {
            let mut tracee = super::until::Tracee::start(&mut command, image, symbol)?;
            let ending = watch(tracee.process(), request, || {
                let status = tracee.wait().map_err(cannot_run)?;
                Ok(status.map_or_else(|| Ending::Reached(symbol.clone()), ending_of))
            })?;
            children.wait(ending, || {
                tracee
                    .serve_children()
                    .then(|| Ending::Reached(symbol.clone()))
            })
        }
    };
    if let Some(output) = output {
        if let Ok(file) = File::options().write(true).open(output.temporary_path()) {
            collector::recall(&file);
        }
        let others = output.keep_others()?;
        ending = crash(&ending, &output, image).unwrap_or(ending);
        TraceFile::adopt(output, image)?.finish(&ending.note())?;
        if let Some(first) = others.first() {
            let more = match others.len() - 1 {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            say(&format!(
                "other traced programs or libraries wrote `{}`{more}",
                first.display()
            ));
        }
    }
    Ok(ending)
}

/// The fault behind the signal that killed the program, if its recorder saw one.
fn crash(ending: &Ending, output: &Output, image: &Image) -> Option<Ending> {
    let &Ending::Killed(number) = ending else {
        return None;
    };
    let signal = Trace::open(output.temporary_path()).ok()?.signal?;
    let describe = || signal.describe(|address| place::describe(image, address));
    (signal.number == number).then(|| Ending::Crashed(number, describe()))
}

/// The processes that outlive the program, as a daemon does, and still write its trace.
struct Children<'a> {
    output: Option<&'a Output>,
    timeout: Option<Duration>,
    start: Instant,
}

impl Children<'_> {
    /// Gives the program's `ending` once they are gone, or whatever cuts the wait short.
    fn wait(&self, ending: Ending, mut poll: impl FnMut() -> Option<Ending>) -> Ending {
        let Some(output) = self.output else {
            return ending;
        };
        // Whoever writes the trace after this is a child, and not a collector that is behind.
        if let Ok(file) = File::open(output.temporary_path()) {
            collector::catch_up(&file);
        }
        let (since, mut is_mentioned) = (Instant::now(), false);
        while output.is_in_use() {
            if let Some(reached) = poll() {
                return reached;
            }
            if since.elapsed() >= MENTION_AFTER {
                if !matches!(ending, Ending::Exited(_) | Ending::Killed(_)) {
                    say(LEFT_RUNNING);
                    return ending;
                }
                if !std::mem::replace(&mut is_mentioned, true) {
                    say(
                        "the program has ended; waiting for its children that still write the trace (Ctrl-C stops waiting)",
                    );
                }
                let limit = self.timeout.filter(|&limit| self.start.elapsed() >= limit);
                let interruption = interrupt::caught().map(Ending::Interrupted);
                if let Some(cause) = interruption.or(limit.map(Ending::TimedOut)) {
                    say(LEFT_RUNNING);
                    return cause;
                }
            }
            thread::sleep(POLL);
        }
        ending
    }
}

fn ending_of(status: ExitStatus) -> Ending {
    match status.signal() {
        Some(signal) => Ending::Killed(signal),
        None => Ending::Exited(status.code().unwrap_or_default() as u8),
    }
}

/// Calls `wait`, while another thread ends the process at the time limit or on Ctrl-C.
fn watch(process: u32, request: &Request, wait: impl FnOnce() -> Result<Ending>) -> Result<Ending> {
    let (running, ended) = mpsc::channel::<()>();
    let timeout = request.timeout;
    let watchdog = thread::spawn(move || {
        let outlasts = |time| ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
        // SAFETY: `kill` touches no memory of ours.
        let send = |signal| unsafe { libc::kill(process as i32, signal) };
        let start = Instant::now();
        while outlasts(POLL) {
            if let Some(signal) = interrupt::caught() {
                // Many programs take a second Ctrl-C as an order to stop without cleaning up.
                if outlasts(FORWARD_AFTER) && !interrupt::was_typed_at(process) {
                    send(signal);
                }
                if outlasts(KILL_AFTER) {
                    send(libc::SIGKILL);
                }
            } else if let Some(limit) = timeout.filter(|&limit| start.elapsed() >= limit) {
                send(libc::SIGKILL);
                return Some(Ending::TimedOut(limit));
            }
        }
        interrupt::caught().map(Ending::Interrupted)
    });
    let ending = wait();
    drop(running);
    match (
        ending?,
        watchdog.join().expect("the watchdog does not panic"),
    ) {
        (Ending::Killed(_), Some(cause)) => Ok(cause),
        (ending, _) => Ok(ending),
    }
}
