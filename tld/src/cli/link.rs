//! `tld [OPTIONS] -- LINK-ARGS...`

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use clap::{Arg, ArgAction, ArgMatches, value_parser};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::config::{self, Options, Tracer};
use crate::error::{Error, Result};
use crate::link;
use crate::target::board::Board;
use crate::target::toolchain::in_path;

/// A flag that sets the configuration key of the same name.
struct Flag {
    long: &'static str,
    short: Option<char>,
    value: &'static str,
    help: &'static str,
}

const fn long(long: &'static str, value: &'static str, help: &'static str) -> Flag {
    Flag {
        long,
        short: None,
        value,
        help,
    }
}

const fn short(letter: char, name: &'static str, value: &'static str, help: &'static str) -> Flag {
    Flag {
        short: Some(letter),
        ..long(name, value, help)
    }
}

#[rustfmt::skip]
const FLAGS: &[(&str, &[Flag])] = &[
    ("What to trace", &[
        long("trace", "PATTERN", "Trace the functions and probes that match"),
        long("exclude", "PATTERN", "Leave these out"),
        long("loglevel", "LEVEL", "Take only this level and more severe ones"),
        long("loglevel-only", "LEVEL", "Take exactly this level"),
        long("enable", "PATTERN", "Record only these at first"),
        long("trigger", "PATTERN", "Start recording at the first of these"),
        long("stop-trigger", "PATTERN", "Stop recording at the first of these"),
        long("stop-after", "RECORDS", "Make this many more records after a stop trigger"),
        long("script", "FILE", "Run this program of the tracing language in the shims"),
        long("table-rows", "ROWS", "Give each of the script's tables room for this many keys"),
        long("header", "FILE", "Take signatures that DWARF lacks from this header"),
        long("strings", "BYTES", "Record this much behind each `const char *`"),
        long("capture", "FUNCTION(EXPRESSION, ...)", "Record what lies in memory, such as `*frame` or `data[length]`; FUNCTION:return(...) does at the return"),
        long("capture-bytes", "BYTES", "Capture this much of each `data[length]`; 64 by default"),
        long("callers", "PATTERN", "Record where these functions are called from"),
    ]),
    ("The recorder", &[
        long("board", "BOARD", ""),
        long("clock-rate", "HZ", "How fast the board's clock counts, such as 168MHz"),
        long("buffer-size", "BYTES", "The size of each ring, such as 64K"),
        long("mode", "MODE", "What a full ring does: stop, overwrite or stream"),
        long("cpus", "N", "How many CPUs record"),
        long("noinit", "SECTION", "Put the rings in this section, to survive a warm reset"),
        long("via", "WAY", "auto, wrap (only shims) or patch (shims only for imports)"),
        long("shim", "LANGUAGE", "c or rust"),
        long("optimize", "GOAL", "speed or size"),
    ]),
    ("Tools and files", &[
        short('P', "path", "DIR", "Look for configuration files here too"),
        short('c', "compiler", "CC", "The C compiler, and the linker unless -l names one"),
        short('l', "linker", "LD", "The linker"),
        short('f', "cflags", "CFLAGS", "More flags for compiling the shims"),
        short('E', "exec-prefix", "PREFIX", "The tools' folder, or the start of their names"),
        short('r', "rtems", "DIR", "Where RTEMS is installed"),
        short('B', "rtems-bsp", "ARCH/BSP", "The RTEMS BSP"),
        short('W', "wrapper", "NAME", "Keep the shims as NAME.c, NAME.o and, in Rust, NAME.rs"),
        long("dependency-file", "FILE", "Write a Make rule that names the configuration's files"),
    ]),
];

#[derive(clap::Args)]
#[command(next_help_heading = "Tools and files")]
struct Fixed {
    /// The tracer's configuration: INI or TOML
    #[arg(short = 'C', long, value_name = "FILE", overrides_with = "config")]
    config: Option<PathBuf>,
    /// Keep temporary files
    #[arg(short, long, overrides_with = "keep")]
    keep: bool,
    /// Say what cannot be traced, function by function
    #[arg(short, long, overrides_with = "warn")]
    warn: bool,
    /// Print each command that is run
    #[arg(short, long, action = ArgAction::Count)]
    verbose: u8,
    /// The linker's arguments, as in a link without tld. They may start with the compiler.
    #[arg(last = true, value_name = "LINK-ARGS", help_heading = None::<&str>)]
    link: Vec<OsString>,
}

pub struct Arguments {
    fixed: Fixed,
    keys: Vec<(&'static str, OsString)>,
}

impl clap::Args for Arguments {
    fn augment_args(mut command: clap::Command) -> clap::Command {
        for (heading, flags) in FLAGS {
            command = command.args(flags.iter().map(|flag| {
                let arg = Arg::new(flag.long)
                    .long(flag.long)
                    .short(flag.short)
                    .value_name(flag.value);
                let arg = arg
                    .value_parser(value_parser!(OsString))
                    .allow_hyphen_values(flag.long == "cflags");
                let others = flags.iter().map(|other| other.long);
                arg.action(ArgAction::Append)
                    .conflicts_with_all(others.filter(|other| config::are_rivals(flag.long, other)))
                    .help(flag.help)
                    .help_heading(heading)
            }));
        }
        let boards = Board::names().join(", ");
        let command = command.mut_arg("board", |arg| arg.help(format!("{boards} or FILE.toml")));
        Fixed::augment_args(command).next_help_heading(None::<&str>)
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Arguments {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut keys = Vec::new();
        for flag in FLAGS.iter().flat_map(|(_, flags)| *flags) {
            let values = matches
                .get_many::<OsString>(flag.long)
                .into_iter()
                .flatten();
            keys.extend(values.map(|value| (flag.long, value.clone())));
        }
        Ok(Self {
            fixed: Fixed::from_arg_matches(matches)?,
            keys,
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

pub fn run(Arguments { fixed, mut keys }: Arguments) -> Result<ExitCode> {
    let Fixed {
        config,
        keep,
        warn,
        verbose,
        mut link,
    } = fixed;
    // Build systems put a launcher in front of the whole command.
    if let Some(driver) = take_driver(&mut link) {
        let has_compiler = keys.iter().any(|(key, _)| *key == "compiler");
        keys.insert(
            0,
            (if has_compiler { "linker" } else { "compiler" }, driver),
        );
    }
    let mut options = Options {
        config,
        keep,
        warn,
        verbose,
        ..Options::default()
    };
    for (key, value) in keys {
        let text = value.to_str().ok_or_else(|| {
            Error::new(format!("the value of --{key} is not UTF-8")).help("rename the file")
        })?;
        options
            .set(key, text)
            .map_err(|error| error.note(format!("it was given to --{key}")))?;
    }
    if link.is_empty() {
        return Err(Error::new("there is nothing to link").help(
            "give the linker's arguments after `--`, as in `tld --trace 'lfs_*' -- -o app app.o`",
        ));
    }
    trace_link(&config::load(options)?, link)
}

/// Takes the compiler off the start of a link, with any launcher before it, as in `ccache gcc`.
fn take_driver(link: &mut Vec<OsString>) -> Option<OsString> {
    let last = link.iter().position(|word| is_compiler(word))?;
    if last == 0 {
        return Some(link.remove(0));
    }
    // A launcher is a program, where an input would be an option or a file that cannot be run.
    let is_program = match Path::new(&link[0]).metadata() {
        Ok(file) if file.is_file() => file.mode() & 0o111 != 0 && link[last - 1] != "-o",
        _ => in_path(&link[0]).is_some(),
    };
    let words: Option<Vec<_>> = link[..=last].iter().map(|word| word.to_str()).collect();
    let driver = shlex::try_join(words.filter(|_| is_program)?).ok()?;
    link.drain(..=last);
    Some(driver.into())
}

/// Whether this is a name such as `cc`, `/usr/bin/TRIPLE-g++` or `clang-14`.
fn is_compiler(word: &OsStr) -> bool {
    let name = Path::new(word)
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    let unversioned =
        name.trim_end_matches(|letter: char| letter.is_ascii_digit() || ".-".contains(letter));
    let driver = unversioned.rsplit('-').next().unwrap_or_default();
    !matches!(word.as_encoded_bytes(), [b'-' | b'@', ..])
        && ["cc", "c++", "gcc", "g++", "clang", "clang++"].contains(&driver)
}

/// Links, and gives the linker's own exit code.
pub fn trace_link(tracer: &Tracer, arguments: Vec<OsString>) -> Result<ExitCode> {
    // Outliving the compiler or linker that a signal kills lets us remove what they leave.
    let signal = Arc::new(AtomicUsize::new(0));
    for number in [SIGHUP, SIGINT, SIGTERM] {
        let _ = signal_hook::flag::register_usize(number, Arc::clone(&signal), number as usize);
    }
    let status = link::run(tracer, arguments);
    tracer.dump_if_asked(!status.as_ref().is_ok_and(|status| status.success()));
    if let number @ 1.. = signal.load(Ordering::Relaxed) {
        let _ = signal_hook::low_level::emulate_default_handler(number as i32);
    }
    let status = status?;
    let code = status.code().or(status.signal().map(|number| 128 + number));
    Ok(ExitCode::from(code.unwrap_or(1) as u8))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compiler_is_told_from_its_arguments() {
        for word in [
            "cc",
            "/opt/bin/sparc-rtems6-g++",
            "clang-14",
            "arm-none-eabi-gcc-12.2.1",
        ] {
            assert!(is_compiler(word.as_ref()), "{word}");
        }
        for word in [
            "main.cc",
            "gcc.o",
            "crt-gcc.a",
            "-lgcc",
            "-L/usr/lib/gcc",
            "@gcc",
            "",
            "12",
        ] {
            assert!(!is_compiler(word.as_ref()), "{word}");
        }
    }
}
