//! The subcommands of `rtrace`.

use core::ops::Range;

use super::super::{api, control, platform};
use super::catalog::{CATALOG, select};
use super::console::Console;
use super::status::Status;
use super::{Host, listing};
use crate::control::{Phase, setting};
use crate::level::Level;

/// How many records `trace` lists unless it is told.
const PAGE: u32 = 40;

/// The words after the command's name. Each is a whole C string, less its zero byte.
pub type Arguments<'a> = &'a [&'a [u8]];

/// The command has said what went wrong.
pub struct Failed;

type Outcome = Result<(), Failed>;

pub struct Shell<'a> {
    pub host: &'a Host,
    pub out: Console,
}

struct Command {
    name: &'static [u8],
    help: &'static [u8],
    most_arguments: usize,
    run: fn(&mut Shell<'_>, Arguments<'_>) -> Outcome,
}

const fn command(
    name: &'static [u8],
    most_arguments: usize,
    run: fn(&mut Shell<'_>, Arguments<'_>) -> Outcome,
    help: &'static [u8],
) -> Command {
    Command {
        name,
        help,
        most_arguments,
        run,
    }
}

/// The first that starts with what was typed is run, so RTEMS's own come first and in its order.
#[rustfmt::skip]
const COMMANDS: &[Command] = &[
    command(b"status", 0, status, b"                       : Show the state and how full the buffer is"),
    command(b"funcs", 0, funcs, b"                        : List the probes; E is enabled, T a trigger"),
    command(b"start", 0, start, b"                        : Empty the buffer and wait for a trigger"),
    command(b"stop", 0, stop, b"                         : Stop recording"),
    command(b"resume", 0, resume, b"                       : Record again, keeping the buffer"),
    command(b"trace", 2, trace, b" [START] [END | +COUNT] : List records, counted from 0"),
    command(b"save", 1, save, b" FILE                    : Write the buffer for `tld report`"),
    command(b"dump", 0, dump, b"                         : Print the buffer for `tld dump --log`"),
    command(b"enable", 3, enable, b" PATTERN [LEVELS]      : Record these probes"),
    command(b"disable", 3, disable, b" PATTERN [LEVELS]     : Do not record these probes"),
    command(b"trigger", 3, trigger, b" [PATTERN [LEVELS]]   : Start recording at these probes, or now"),
    #[cfg(tld_script)]
    command(b"tables", 0, tables, b"                       : Show the script's tables"),
];

impl Shell<'_> {
    pub fn run(&mut self, arguments: Arguments<'_>) -> Outcome {
        let (typed, rest) = match arguments {
            [] | [b"", ..] => return self.fail(b"you need to provide a command", b""),
            [b"-h" | b"--help" | b"-l", ..] => return help(self),
            [option @ [b'-', ..], ..] => return self.fail(b"unknown option: ", option),
            [typed, rest @ ..] => (typed, rest),
        };
        match COMMANDS
            .iter()
            .find(|command| command.name.starts_with(typed))
        {
            None => self.fail(b"command not found: ", typed),
            Some(command) if rest.len() > command.most_arguments => self.wrong_count(),
            Some(command) => (command.run)(self, rest),
        }
    }

    #[inline(never)]
    fn fail<T>(&mut self, message: &[u8], subject: &[u8]) -> Result<T, Failed> {
        self.out
            .put(b"error: ")
            .put(message)
            .put(subject)
            .line(b" (try rtrace -h)");
        Err(Failed)
    }

    pub fn wrong_count<T>(&mut self) -> Result<T, Failed> {
        self.fail(b"wrong number of arguments", b"")
    }

    fn banner(&mut self, subject: &[u8]) {
        self.out.put(self.host.title.get()).put(b": ").line(subject);
    }

    /// What `trace` and `save` start with. Reading rings that are being written would show nonsense.
    fn begin_reading(&mut self, file: Option<&[u8]>) -> Result<Status, Failed> {
        self.banner(b"trace");
        if control().phase() != Phase::Stopped {
            self.out.line(b"tracing still running (use rtrace stop)");
            return Err(Failed);
        }
        let (status, out) = (Status::now(), &mut self.out);
        if let Some(file) = file {
            out.put(b"   Trace File: ").line(file);
        }
        let first = platform::buffers()
            .next()
            .and_then(|(buffer, _)| buffer.slots().next());
        let address = first.map_or(0, |block| block.0.as_ptr().addr());
        out.put(b" Trace buffer: ").pointer(address).line(b"");
        out.put(b" Words traced: ")
            .number(status.words.into())
            .line(b"");
        out.put(b"       Traces: ").number(probe_count()).line(b"");
        status.write_counts(b"  ", 0, out);
        Ok(status)
    }

    fn number(&mut self, text: &[u8]) -> Result<u32, Failed> {
        let (digits, radix) = match text {
            [b'0', b'x' | b'X', digits @ ..] => (digits, 16),
            _ => (text, 10),
        };
        // No ring holds 2^27 records, so a larger number may stand for any other.
        let append = |number: u32, &digit: &u8| {
            let digit = char::from(digit)
                .to_digit(16)
                .filter(|&digit| digit < radix)?;
            Some((number * radix + digit).min(1 << 27))
        };
        match digits.iter().try_fold(0, append) {
            Some(number) if !digits.is_empty() => Ok(number),
            _ => self.fail(b"not a number: ", text),
        }
    }

    fn range(&mut self, arguments: Arguments<'_>) -> Result<Range<u32>, Failed> {
        let (start, end) = match arguments {
            [] | [[b'+', ..]] => (0, arguments.first()),
            [start, end @ ..] => (self.number(start)?, end.first()),
        };
        let end = match end {
            None => start + PAGE,
            Some([b'+', count @ ..]) => match self.number(count)? {
                0 => return self.fail(b"invalid number of lines", b""),
                count => start + count,
            },
            Some(last) => self.number(last)? + 1,
        };
        if end <= start {
            return self.fail(b"end record before start", b"");
        }
        Ok(start..end)
    }

    /// `PATTERN [--loglevel L | --loglevel-only L]`
    fn select(&mut self, arguments: Arguments<'_>, bits: u8, on: bool, done: &[u8]) -> Outcome {
        let (pattern, option): (_, Option<(&[u8], &[u8])>) = match *arguments {
            [pattern] if !pattern.starts_with(b"-") => (pattern, None),
            [option @ [b'-', ..], level, pattern] | [pattern, option, level] => {
                (pattern, Some((option, level)))
            }
            [pattern, option] => {
                let mut parts = option.splitn(2, |&byte| byte == b'=');
                (
                    pattern,
                    Some((
                        parts.next().unwrap_or_default(),
                        parts.next().unwrap_or_default(),
                    )),
                )
            }
            _ => return self.wrong_count(),
        };
        let levels = match option.map(|(option, name)| (option, name, Level::parse(name))) {
            None => u32::MAX,
            Some((b"--loglevel", _, Some(level))) => (2 << (level.number() % 16)) - 1,
            Some((b"--loglevel-only", _, Some(level))) => 1 << (level.number() % 16),
            Some((b"--loglevel" | b"--loglevel-only", name, None)) => {
                return self.fail(b"unknown level: ", name);
            }
            Some((option, ..)) => return self.fail(b"unknown option: ", option),
        };
        match select(pattern, levels, bits, on) {
            0 => {
                self.out.put(b"error: no probe matches ").put(pattern);
                self.out.put(if option.is_some() {
                    b" at that level"
                } else {
                    b""
                });
                self.out.line(b" (try rtrace funcs)");
                Err(Failed)
            }
            count => {
                self.out.counted(count as u64, b"probe").line(done);
                Ok(())
            }
        }
    }
}

fn probe_count() -> u64 {
    CATALOG.probes.get().len() as u64
}

fn help(shell: &mut Shell<'_>) -> Outcome {
    shell
        .out
        .line(b"rtrace [-h | -l] COMMAND; the commands are:");
    for command in COMMANDS {
        shell.out.put(b"  ").put(command.name).line(command.help);
    }
    shell
        .out
        .line(b"LEVELS is --loglevel LEVEL or --loglevel-only LEVEL. LEVEL is 0 to 15, or:");
    for (number, name) in Level::NAMES.iter().enumerate() {
        shell.out.put(b" ").put(name.as_bytes());
        if number % 8 == 7 {
            shell.out.line(b"");
        }
    }
    Ok(())
}

fn status(shell: &mut Shell<'_>, _: Arguments<'_>) -> Outcome {
    let answer = |yes| -> &[u8] { if yes { b"yes" } else { b"no" } };
    let status = Status::now();
    shell.banner(b"status");
    let out = &mut shell.out;
    out.put(b"    Running:  ")
        .line(answer(control().phase() != Phase::Stopped));
    out.put(b"  Triggered:  ")
        .line(answer(control().is_triggered()));
    out.put(b"      Level: ")
        .padded(status.percent, 3, b' ')
        .line(b"%");
    out.put(b"     Traces: ")
        .padded(probe_count(), 4, b' ')
        .line(b"");
    status.write_counts(b"", 4, out);
    Ok(())
}

fn funcs(shell: &mut Shell<'_>, _: Arguments<'_>) -> Outcome {
    shell.banner(b"trace functions");
    let out = &mut shell.out;
    out.put(b" Total: ")
        .padded(probe_count(), 4, b' ')
        .line(b"");
    for (index, probe) in CATALOG.probes.get().iter().enumerate() {
        let settings = control().settings(index);
        let flag = |bit, letter| if settings & bit != 0 { letter } else { b'-' };
        out.put(b" ").padded(index as u64, 4, b' ').put(b": ");
        out.put(&[
            flag(setting::ENABLED, b'E'),
            flag(setting::TRIGGER, b'T'),
            b' ',
        ]);
        listing::title(probe, out);
        let level = Level::new(settings >> setting::LEVEL_SHIFT);
        if let Some(level) = level.filter(|&level| level != Level::FUNCTION) {
            out.put(b"  ").put(level.name().as_bytes());
        }
        out.line(b"");
    }
    Ok(())
}

fn start(shell: &mut Shell<'_>, _: Arguments<'_>) -> Outcome {
    if_stopped(shell, b"start", api::__tld_restart)
}

fn resume(shell: &mut Shell<'_>, _: Arguments<'_>) -> Outcome {
    if_stopped(shell, b"resume", api::__tld_resume)
}

fn if_stopped(shell: &mut Shell<'_>, subject: &[u8], go: extern "C" fn()) -> Outcome {
    shell.banner(subject);
    match control().phase() {
        Phase::Stopped => go(),
        _ => shell.out.line(b"already running"),
    }
    if control().phase() == Phase::Armed {
        shell
            .out
            .line(b"waiting for a trigger (rtrace trigger starts now)");
    }
    Ok(())
}

fn stop(shell: &mut Shell<'_>, _: Arguments<'_>) -> Outcome {
    let was_stopped = control().phase() == Phase::Stopped;
    // Before the banner, which may call traced functions.
    api::__tld_stop();
    shell.banner(b"stop");
    if was_stopped {
        shell.out.line(b"already stopped");
    }
    Ok(())
}

fn trace(shell: &mut Shell<'_>, arguments: Arguments<'_>) -> Outcome {
    let wanted = shell.range(arguments)?;
    let records = shell.begin_reading(None)?.records;
    if wanted.start != 0 && u64::from(wanted.start) >= records {
        shell.out.put(b"error: start record out of range (");
        shell.out.counted(records, b"record").line(b")");
        return Err(Failed);
    }
    if !listing::list(wanted.clone(), &mut shell.out) {
        return shell.fail(b"too many rings to list here; save or dump them", b"");
    }
    let has_end = matches!(arguments, [_, _] | [[b'+', ..]]);
    if let (false, more @ 1..) = (has_end, records.saturating_sub(wanted.end.into())) {
        shell
            .out
            .number(more)
            .put(b" more: rtrace trace ")
            .number(wanted.end.into())
            .line(b"");
    }
    Ok(())
}

fn save(shell: &mut Shell<'_>, arguments: Arguments<'_>) -> Outcome {
    let [path] = arguments else {
        return shell.wrong_count();
    };
    let Some(save) = shell.host.save else {
        return shell.fail(b"there are no files here; use dump", b"");
    };
    shell.begin_reading(Some(path))?;
    // SAFETY: an argument is a whole C string, so a zero byte follows it.
    unsafe { save(path.as_ptr()) }.then_some(()).ok_or(Failed)
}

fn dump(shell: &mut Shell<'_>, _: Arguments<'_>) -> Outcome {
    // SAFETY: as the console's own writing.
    unsafe { api::__tld_dump(shell.out.write, shell.out.context) };
    Ok(())
}

fn enable(shell: &mut Shell<'_>, arguments: Arguments<'_>) -> Outcome {
    shell.select(arguments, setting::ENABLED, true, b" enabled")
}

fn disable(shell: &mut Shell<'_>, arguments: Arguments<'_>) -> Outcome {
    shell.select(arguments, setting::ENABLED, false, b" disabled")
}

fn trigger(shell: &mut Shell<'_>, arguments: Arguments<'_>) -> Outcome {
    if arguments.is_empty() {
        shell.banner(b"trigger");
        api::__tld_start();
        return Ok(());
    }
    let done: &[u8] = match control().is_triggered() {
        true => b" will trigger after rtrace stop and rtrace start",
        false => b" will trigger",
    };
    shell.select(arguments, setting::TRIGGER, true, done)
}

#[cfg(tld_script)]
fn tables(shell: &mut Shell<'_>, _: Arguments<'_>) -> Outcome {
    let Some(words) = crate::runtime::script::copy() else {
        return shell.fail(b"the tables are locked", b"");
    };
    shell.banner(b"tables");
    crate::runtime::script::show(words, &mut |text| _ = shell.out.put(text));
    shell.out.flush();
    Ok(())
}
