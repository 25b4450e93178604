//! A link that rustc asks for: whether to trace it, how, and with which linker.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{DISABLE, is_disabled, manifest, manifest_as_config, path_in};
use crate::config::{self, Options, Tracer};
use crate::error::{Error, Result};
use crate::link::{self, Arguments, OBJECT_PREFIX};
use crate::target::board::Board;
use crate::target::toolchain::Toolchain;

/// Names the configuration, in place of the package's metadata.
const CONFIG: &str = "TLD_CONFIG";

/// rustc puts its folder on the linker's PATH.
const RUST_LLD: &str = "rust-lld";

pub struct Link {
    pub arguments: Vec<OsString>,
    /// Those with each `@file` read.
    words: Vec<OsString>,
    output: PathBuf,
    /// Whether they are for a linker itself, and not for a C compiler.
    is_direct: bool,
}

impl Link {
    pub fn new(arguments: Vec<OsString>) -> Result<Self> {
        let parsed = Arguments::parse(arguments.clone(), "cc".as_ref())?;
        let words: Vec<OsString> = parsed.words().map(OsStr::to_owned).collect();
        let is_for_compiler = |word: &OsString| word.as_bytes().starts_with(b"-Wl,");
        let is_for_linker = |word: &OsString| word == "--gc-sections" || word == "--eh-frame-hdr";
        Ok(Self {
            is_direct: words.first().is_some_and(|first| first == "-flavor")
                || words.iter().any(is_for_linker) && !words.iter().any(is_for_compiler),
            output: parsed.output(),
            arguments,
            words,
        })
    }

    fn has(&self, option: &str) -> bool {
        self.words.iter().any(|word| word == option)
    }

    fn has_file(&self, start: &str) -> bool {
        let mut names = self
            .words
            .iter()
            .filter_map(|word| Path::new(word).file_name());
        names.any(|name| name.as_bytes().starts_with(start.as_bytes()))
    }

    /// Build scripts and procedural macros are no part of the program.
    pub fn is_for_the_build(&self) -> bool {
        let name = self.output.file_name().unwrap_or_default();
        name.as_bytes().starts_with(b"build_script_")
            || self.has("-shared") && self.has_file("libproc_macro-")
    }

    /// The configuration, if there is one for this link.
    pub fn tracer(&self) -> Result<Option<Tracer>> {
        let is_under_cargo = env::var_os("CARGO_MANIFEST_DIR").is_some();
        let is_dependency = is_under_cargo && env::var_os("CARGO_PRIMARY_PACKAGE").is_none();
        // A build script may have brought the shims and the ring already.
        let is_traced = self.has_file(OBJECT_PREFIX);
        if self.is_for_the_build() || is_traced || is_dependency && self.has("-shared") {
            return Ok(None);
        }
        let config = match path_in(CONFIG) {
            Some(path) => Some(path),
            None if is_under_cargo || is_disabled() => manifest_as_config()?,
            None => {
                return Err(Error::new("nothing says what to trace").help(format!(
                    "set {CONFIG} to a configuration file, or give tld's options and `--` first"
                )));
            }
        };
        let mut tracer = config.map(load).transpose()?;
        tracer
            .iter_mut()
            .for_each(|tracer| self.adapt(&mut tracer.options));
        Ok(tracer)
    }

    fn adapt(&self, options: &mut Options) {
        if self.is_direct && options.linker.is_none() {
            options.linker = Some(OsString::from(self.direct_linker()).into());
        }
        if !self.is_the_only_program() {
            let lists = [
                &mut options.traces,
                &mut options.excludes,
                &mut options.enables,
                &mut options.triggers,
                &mut options.stop_triggers,
            ];
            (lists.into_iter().flatten()).for_each(|selector| selector.optional = true);
        }
    }

    /// rustc gives `-flavor` only to lld.
    fn direct_linker(&self) -> &'static str {
        if self.has("-flavor") { RUST_LLD } else { "ld" }
    }

    /// One configuration serves all that a package links, so a test, an example or one binary of
    /// several need not have every function that it names.
    fn is_the_only_program(&self) -> bool {
        let Some(manifest) = manifest() else {
            return true;
        };
        let text = fs::read_to_string(&manifest).unwrap_or_default();
        let folder = self.output.parent().unwrap_or(&self.output);
        env::var_os("CARGO_BIN_NAME").is_some()
            && !self.has_file("libtest-")
            && !folder.ends_with("examples")
            && !manifest.with_file_name("src").join("bin").exists()
            && text.matches("[[bin]]").count() < 2
    }

    /// Names what may lie behind an error about a signature.
    pub fn with_cause(&self, error: Error) -> Error {
        let mut words = self.words.iter().map(|word| word.to_string_lossy());
        match words.any(|word| word.contains("--strip-")) && error.to_string().contains("DWARF") {
            true => error.note("this cargo profile has no DWARF: give it `debug = true`"),
            false => error,
        }
    }

    /// The link as it would be without tld. `tracer` may name the linker.
    pub fn plain_command(&self, tracer: Option<&Tracer>) -> Result<Command> {
        let mut command = match tracer.map(|tracer| &tracer.options) {
            Some(options) => {
                let board = options.board.as_ref().map(Board::load).transpose()?;
                let usual = board.as_ref().and_then(|board| board.compiler.as_deref());
                Toolchain::choose(options, usual)?.linker.command()
            }
            None if self.is_direct => Command::new(self.direct_linker()),
            None => Command::new("cc"),
        };
        command.args(&self.arguments);
        Ok(command)
    }

    /// Adds what decided this link to the list of sources that rustc has just written. Cargo reads
    /// that once rustc ends, and so links again when one of them changes.
    pub fn tell_cargo_dependencies(&self, tracer: Option<&Tracer>) -> Result<()> {
        let stem = self
            .output
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy();
        let library = stem.strip_prefix("lib").filter(|_| self.has("-shared"));
        let list = self
            .output
            .with_file_name(format!("{}.d", library.unwrap_or(&stem)));
        let Ok(text) = fs::read_to_string(&list) else {
            return Ok(());
        };
        let files = tracer.map(link::dependencies::files).unwrap_or_default();
        let files = files
            .into_iter()
            .chain(manifest())
            .chain(env::current_exe());
        let files = files.filter_map(|file| std::path::absolute(file).ok());
        let variables = [CONFIG, DISABLE].map(|name| (name, env::var(name).ok()));
        let text = with_dependencies(&text, &files.collect::<Vec<_>>(), &variables);
        fs::write(&list, text).map_err(|why| Error::io("write", &list, why))
    }
}

/// The board of the package that cargo is running, for a program that `TLD_DISABLE` left without one.
pub fn configured_board() -> Result<Option<Board>> {
    let Some(config) = path_in(CONFIG).map_or_else(manifest_as_config, |path| Ok(Some(path)))?
    else {
        return Ok(None);
    };
    let board = load(config)?.options.board;
    board.as_ref().map(Board::load).transpose()
}

fn load(config: PathBuf) -> Result<Tracer> {
    config::load(Options {
        config: Some(config),
        ..Options::default()
    })
}

/// Cargo takes files from the first rule alone.
fn with_dependencies(
    list: &str,
    files: &[PathBuf],
    variables: &[(&str, Option<String>)],
) -> String {
    let (first, rest) = list.split_once('\n').unwrap_or((list, ""));
    let mut text = first.to_owned();
    for file in files.iter().filter_map(|file| file.to_str()) {
        text.extend([" ", &file.replace(' ', "\\ ")]);
    }
    text.extend(["\n", rest]);
    for (name, value) in variables {
        let escaped = |value: &String| value.replace('\\', "\\\\").replace('\n', "\\n");
        let value = value.as_ref().map(|value| format!("={}", escaped(value)));
        text += &format!("# env-dep:{name}{}\n", value.unwrap_or_default());
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_join_the_first_rule_and_variables_follow() {
        let variables = [("A", Some("x\\y".into())), ("B", None)];
        assert_eq!(
            with_dependencies("a.d: a.rs\n\na.rs:\n", &["/my t.ini".into()], &variables),
            "a.d: a.rs /my\\ t.ini\n\na.rs:\n# env-dep:A=x\\\\y\n# env-dep:B\n"
        );
    }
}
