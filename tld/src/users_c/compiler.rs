//! Compiles C that has lines from a configuration in it, so that an error names the user's line.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::config::Tracer;
use crate::error::{Error, Place, Placed, Result};

/// A line that holds `MARK index MARK` came from that origin. Marks never reach the file.
const MARK: char = '\u{1}';
/// The most lines of a compiler's output that an error repeats.
const MAX_OUTPUT_LINES: usize = 20;

/// The C compiler for the traced program.
#[derive(Clone, Copy)]
pub struct Compiler<'a> {
    /// Makes a command with the program's ABI flags and the user's, but no files.
    pub command: &'a dyn Fn() -> Command,
    /// Where temporary files go.
    pub folder: &'a Path,
}

/// Where the lines of one C file came from.
#[derive(Default)]
pub struct Origins(Vec<Origin>);

enum Origin {
    /// A configuration, or the command line if there is no place.
    User(Option<Place>, &'static str),
    /// An attempt, which is left out if the compiler refuses it.
    Attempt,
}

impl Origins {
    /// `text`, marked as standing for what the user wrote at `place`. `help` is for its errors.
    pub fn user(&mut self, text: &str, place: Option<&Place>, help: &'static str) -> String {
        let mut offset = 0;
        let lines = text.split('\n').map(|line| {
            let start = offset;
            offset += line.len() + 1;
            let mut place = place.cloned();
            if let Some(place) = place
                .as_mut()
                .filter(|place| place.range.len() == text.len())
            {
                place.range = place.range.start + start..place.range.start + start + line.len();
            }
            self.mark(line, Origin::User(place, help))
        });
        lines.collect::<Vec<_>>().join("\n")
    }

    /// A `define`, a block of code, or a `header`, which may be just a file's name.
    pub fn line(&mut self, text: &Placed<String>) -> String {
        self.user(
            &text.value,
            text.place.as_ref(),
            "the compiler refused this",
        )
    }

    pub fn header(&mut self, header: &Placed<String>) -> String {
        let name = header.value.trim();
        let line = match name.chars().next() {
            Some('#') => return self.line(header),
            _ if name.contains([';', '\n']) => return self.line(header),
            Some('<' | '"') => format!("#include {name}"),
            _ => format!("#include \"{}\"", name.replace('\\', "/")),
        };
        self.user(
            &line,
            header.place.as_ref(),
            "add the header's folder to `cflags` with -I",
        )
    }

    /// One line that may not compile, and is not needed then.
    pub fn attempt(&mut self, line: &str) -> String {
        self.mark(line, Origin::Attempt)
    }

    fn mark(&mut self, line: &str, origin: Origin) -> String {
        self.0.push(origin);
        format!(
            "{MARK}{}{MARK}{}",
            self.0.len() - 1,
            line.replace(MARK, " ")
        )
    }

    fn unmark(&self, line: &str) -> (String, Option<&Origin>) {
        let origin = line.split(MARK).nth(1);
        let origin = origin.and_then(|index| self.0.get(index.parse::<usize>().ok()?));
        (line.split(MARK).step_by(2).collect(), origin)
    }
}

impl Compiler<'_> {
    /// Writes `marked` to `source`, less its marks, and compiles it. Returns the object's path.
    pub fn compile(
        &self,
        tracer: &Tracer,
        (marked, origins): (&str, &Origins),
        source: &Path,
        flags: &[&str],
    ) -> Result<PathBuf> {
        let object = self
            .folder
            .join(source.file_name().unwrap_or_default())
            .with_extension("o");
        let mut lines: Vec<_> = marked.lines().map(|line| origins.unmark(line)).collect();
        loop {
            let text: String = lines.iter().flat_map(|(line, _)| [line, "\n"]).collect();
            fs::write(source, text).map_err(|why| Error::io("write", source, why))?;
            let Err(output) = self.run(tracer, source, &object, flags)? else {
                return Ok(object);
            };
            let blamed = blamed_lines(&output, source);
            let origin = |number: &usize| lines.get(number.wrapping_sub(1))?.1;
            let is_attempt = |number: &&usize| matches!(origin(number), Some(Origin::Attempt));
            let refused: Vec<_> = blamed.iter().filter(is_attempt).copied().collect();
            if refused.is_empty() {
                return Err(failure(&output, source, blamed.iter().find_map(origin)));
            }
            let mut numbers = 1..;
            lines.retain(|_| {
                numbers
                    .next()
                    .is_some_and(|number| !refused.contains(&number))
            });
        }
    }

    /// The inner error is the compiler's output.
    fn run(
        &self,
        tracer: &Tracer,
        source: &Path,
        object: &Path,
        flags: &[&str],
    ) -> Result<Result<(), String>> {
        let mut command = (self.command)();
        let folders = tracer.files.iter().filter_map(|file| file.parent());
        for folder in folders.chain([Path::new("")]) {
            command.arg("-iquote").arg(Path::new(".").join(folder));
        }
        command
            .args(["-w", "-fno-lto", "-fdiagnostics-color=never"])
            .args(flags);
        command.arg("-c").arg(source).arg("-o").arg(object);
        // The output is searched for the word "error".
        command.env("LC_ALL", "C");
        if tracer.options.verbose > 0 {
            eprintln!("{command:?}");
        }
        let output = command.output();
        let output = output.map_err(|why| Error::io("run", command.get_program().as_ref(), why))?;
        let said = String::from_utf8_lossy(&output.stderr).into();
        Ok(output.status.success().then_some(()).ok_or(said))
    }
}

/// The lines of `source` that errors point at, directly or through an `#include`.
fn blamed_lines(output: &str, source: &Path) -> Vec<usize> {
    let name = format!("{}:", source.display());
    let mut blamed = Vec::new();
    let mut includer = None;
    for line in output.lines() {
        let number = line.split_once(&name).and_then(|(_, rest)| {
            let digits = rest.split(|letter: char| !letter.is_ascii_digit()).next()?;
            digits.parse::<usize>().ok()
        });
        if line.contains("error: ") {
            blamed.extend(number.or(includer));
        } else if line.contains("from ") || line.contains("in expansion of") {
            includer = number.or(includer);
        }
    }
    blamed
}

fn failure(output: &str, source: &Path, origin: Option<&Origin>) -> Error {
    let first = output.lines().find_map(|line| line.split_once("error: "));
    let said = output
        .lines()
        .take(MAX_OUTPUT_LINES)
        .collect::<Vec<_>>()
        .join("\n");
    let error = Error::new(first.map_or("the C compiler failed", |(_, message)| message));
    let name = source.display().to_string();
    let error = match first {
        // A snippet of the user's own line says more than one of a temporary file.
        Some((place, _))
            if place.starts_with(&name) && matches!(origin, Some(Origin::User(Some(_), _))) =>
        {
            error
        }
        _ => error.note(format!("the compiler said:\n{said}")),
    };
    match origin {
        Some(Origin::User(place, help)) => error.at(place).help(*help),
        _ => error.help("check `cflags`, and the `define` and `header` lines"),
    }
}
