//! Compiling and linking a test program in a folder of its own.

use std::cell::Cell;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use tempfile::TempDir;

use super::{Image, Running, Target, calls, events, repository, tld};

/// Objects and flags, ready to link. Every command runs in [`Self::directory`].
pub struct Program {
    target: Target,
    directory: Rc<TempDir>,
    compiler: String,
    cflags: Vec<String>,
    /// Objects, archives and linker flags, in order.
    inputs: Vec<OsString>,
    own_startup: bool,
    links: Cell<u32>,
}

impl Program {
    /// Sources get `-O2 -g`, and can include `<board.h>`.
    pub fn new(target: Target) -> Self {
        let include = format!("-I{}", repository("targets").display());
        Self {
            target,
            directory: Rc::new(
                tempfile::Builder::new()
                    .disable_cleanup(std::env::var_os("TLD_TEST_KEEP").is_some())
                    .tempdir()
                    .unwrap(),
            ),
            compiler: target.compiler(),
            cflags: vec!["-O2".into(), "-g".into(), include],
            inputs: Vec::new(),
            own_startup: false,
            links: Cell::new(0),
        }
    }

    /// Another compiler, such as `clang` or `g++`, for the sources that follow and for the link.
    pub fn compiler(mut self, name: &str) -> Self {
        self.compiler = name.into();
        self
    }

    /// More flags for the sources that follow.
    pub fn cflags(mut self, flags: &[&str]) -> Self {
        self.cflags.extend(flags.iter().map(|&flag| flag.into()));
        self
    }

    /// More linker arguments, after the objects so far.
    pub fn ldflags(mut self, flags: &[&str]) -> Self {
        self.inputs.extend(flags.iter().map(OsString::from));
        self
    }

    /// Leaves out the start-up code and linker script of `targets/`.
    pub fn own_startup(mut self) -> Self {
        self.own_startup = true;
        self
    }

    /// Keeps the board's start-up code, with its linker script as `edit` changes it.
    pub fn with_script(mut self, edit: impl FnOnce(String) -> String) -> Self {
        let script = fs::read_to_string(self.target.directory().join("link.ld")).unwrap();
        let startup = self.target.startup().into_iter();
        self.inputs.extend(startup.map(OsString::from));
        let flags = ["-nostartfiles", "-T", "link.ld"];
        self.own_startup()
            .file("link.ld", &edit(script))
            .ldflags(&flags)
    }

    /// Compiles a file of `tests/programs/`, and adds it to the link.
    #[track_caller]
    pub fn source(self, path: &str) -> Self {
        self.add(&repository("tests/programs").join(path))
    }

    /// Compiles `text` as the file `name`, and adds it to the link.
    #[track_caller]
    pub fn code(self, name: &str, text: &str) -> Self {
        self.file(name, text).add(Path::new(name))
    }

    /// Writes a header, a configuration or any other file.
    pub fn file(self, name: &str, text: &str) -> Self {
        fs::write(self.directory().join(name), text).unwrap();
        self
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// Compiles `source` to `STEM.o`, which it does not add to the link.
    #[track_caller]
    pub fn compile(&self, source: &Path) -> PathBuf {
        let object = Path::new(source.file_name().unwrap()).with_extension("o");
        let mut command = self.command(Command::new(&self.compiler));
        command.args(self.target.cflags()).args(&self.cflags);
        command
            .arg("-c")
            .arg(source)
            .arg("-o")
            .arg(&object)
            .succeeds();
        object
    }

    /// Links without tld.
    #[track_caller]
    pub fn plain(&self) -> Image {
        let mut command = self.command(Command::new(&self.compiler));
        command.args(self.link_arguments("plain.elf"));
        self.image(command, "plain.elf", false)
    }

    /// Links with `tld FLAGS`. Each call makes a new file.
    #[track_caller]
    pub fn trace(&self, flags: &[&str]) -> Image {
        let name = format!("traced-{}.elf", self.links.replace(self.links.get() + 1));
        self.image(self.trace_command(flags, &name), &name, true)
    }

    /// As [`Self::trace`], for a generator that leaves no trace to save.
    #[track_caller]
    pub fn trace_printing(&self, flags: &[&str]) -> Image {
        self.image(
            self.trace_command(flags, "printing.elf"),
            "printing.elf",
            false,
        )
    }

    /// The command behind [`Self::trace`], for a link that is to fail or needs more.
    pub fn trace_command(&self, flags: &[&str], output: &str) -> Command {
        let mut command = self.command(tld());
        if self.target != Target::Linux {
            let cflags = self.target.cflags();
            command.args([
                "-f",
                &shlex::try_join(cflags.iter().map(String::as_str)).unwrap(),
            ]);
            if !flags.contains(&"--board") {
                command.args(["--board", self.target.name()]);
            }
        }
        command.args(["-c", &self.compiler]).args(flags);
        command.arg("--").args(self.link_arguments(output));
        command
    }

    /// `tld ARGUMENTS`, with nothing added.
    pub fn tld(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(tld());
        command.args(arguments);
        command
    }

    /// The calls in a successful run of `image`, for one that [`Self::trace`] did not link.
    #[track_caller]
    pub fn calls_of(&self, image: &str) -> Vec<String> {
        self.tld(&["run", image, "-o", "saved.tld", "--timeout", "60"])
            .succeeds();
        calls(&events(&self.directory().join("saved.tld")))
    }

    /// What the compiler needs to link this.
    pub fn link_arguments(&self, output: &str) -> Vec<OsString> {
        let mut arguments: Vec<OsString> = vec!["-o".into(), output.into()];
        arguments.extend(self.target.cflags().into_iter().map(OsString::from));
        if !self.own_startup {
            arguments.extend(self.target.ldflags().into_iter().map(OsString::from));
            arguments.extend(self.target.startup().into_iter().map(OsString::from));
        }
        arguments.extend(self.inputs.iter().cloned());
        arguments
    }

    #[track_caller]
    fn add(mut self, source: &Path) -> Self {
        self.inputs.push(self.compile(source).into());
        self
    }

    fn command(&self, mut command: Command) -> Command {
        command.current_dir(self.directory());
        command
    }

    #[track_caller]
    fn image(&self, mut link: Command, name: &str, traced: bool) -> Image {
        let said = link.succeeds().stderr;
        let lines = said.split_inclusive('\n');
        let (footprint, warnings) = lines.partition(|line| line.starts_with("tld: tracing adds "));
        Image {
            footprint,
            warnings,
            path: self.directory().join(name),
            untraced: (!traced).then_some(self.target),
            directory: Rc::clone(&self.directory),
        }
    }
}
