//! Instructions and link time on real RTEMS, beside rtems-tld.
//!
//! `TLD_RTEMS_PREFIX` has the tools and the sparc/leon3 BSP, `TLD_RTEMS_SOURCE` the fileio sample,
//! and `TLD_RTEMS_TLD` is the original `rtems-tld`, installed beside its `share` folder.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::process::measure;
use crate::support::cost::{Reading, assert_recorded};
use crate::support::{Running, events, repository, tld};
use crate::{heading, row};

const LOOP: &str = "\
[tracer]
name = Loop
include = rtld-base.ini, rtld-trace-buffer.ini
functions = f
traces = f
enables = f
triggers = f
defines = f
[f]
generator = trace-buffer-generator
define = '#define RTLD_TRACE_BUFFER_SIZE (2 << 20)'
trace = f
enable = f
trigger = f
signatures = signatures
[signatures]
f = int, int, int
";

const FILEIO: &str = "\
[tracer]
name = File I/O
include = rtems.ini, rtld-base.ini, rtld-trace-buffer.ini, libc-heap.ini
functions = rtems-api, rtems-posix, libc-heap
traces = calls
enables = calls
defines = calls
[calls]
generator = trace-buffer-generator
define = '#define RTLD_TRACE_BUFFER_SIZE (1 << 20)'
trace = malloc, calloc, realloc, free
enable = malloc, calloc, realloc, free
traces = rtems-api-semaphore, rtems-posix-mutex
enables = rtems-api-semaphore, rtems-posix-mutex
";

fn path_from(variable: &str, part: &str) -> Option<PathBuf> {
    let path = env::var_os(variable).map(PathBuf::from);
    if path.is_none() {
        println!("  skipped {part}: {variable} is not set");
    }
    path
}

struct Bsp {
    prefix: PathBuf,
    folder: tempfile::TempDir,
}

impl Bsp {
    /// Gives `command` the BSP's flags, and a place to work.
    fn with_flags(&self, mut command: Command, arguments: &[&str]) -> Command {
        let tools = [self.prefix.join("bin")].into_iter();
        let path =
            env::join_paths(tools.chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
        command.current_dir(&self.folder).env("PATH", path);
        command.arg(format!(
            "-B{}/sparc-rtems6/leon3/lib",
            self.prefix.display()
        ));
        command
            .args([
                "-qrtems",
                "-mcpu=leon3",
                "-O2",
                "-g",
                "-ffunction-sections",
                "-Wl,--gc-sections",
            ])
            .args(arguments);
        command
    }

    fn gcc(&self, arguments: &[&str]) -> Command {
        self.with_flags(
            Command::new(self.prefix.join("bin/sparc-rtems6-gcc")),
            arguments,
        )
    }

    fn trace_link(&self, mut linker: Command, flags: &[&str], inputs: &[&str]) -> Command {
        linker
            .arg("-r")
            .arg(&self.prefix)
            .args(["-B", "sparc/leon3"])
            .args(flags)
            .arg("--");
        self.with_flags(linker, inputs)
    }

    fn run(&self, mut link: Command, flags: &[&str]) -> Reading {
        link.args(["-o", "loop.exe"]).succeeds();
        let mut run = tld();
        run.current_dir(&self.folder)
            .args(["run", "loop.exe", "--timeout", "60"])
            .args(flags);
        Reading::parse(&run.succeeds().stdout)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

pub fn run() {
    heading("RTEMS 6 on leon3");
    let Some(prefix) = path_from("TLD_RTEMS_PREFIX", "all of it") else {
        return;
    };
    let bsp = Bsp {
        prefix,
        folder: tempfile::tempdir().unwrap(),
    };
    let original = path_from("TLD_RTEMS_TLD", "rtems-tld");
    instructions(&bsp, original.as_deref());
    if let Some(source) = path_from("TLD_RTEMS_SOURCE", "link time") {
        link_time(&bsp, &source, original.as_deref());
    }
}

fn instructions(bsp: &Bsp, original: Option<&Path>) {
    let sources = ["loop.c", "callee.c"].map(|name| repository("tests/programs/cost").join(name));
    bsp.gcc(&["-c"]).args(sources).succeeds();
    let (objects, untraced, saved) = (
        ["loop.o", "callee.o"],
        ["--board", "leon3"],
        ["-o", "loop.tld"],
    );
    let plain = bsp.run(bsp.gcc(&objects), &untraced);
    let added = |what, reading: Reading| row(what, reading.added_to(plain), "instructions a call");

    let recording = bsp.run(bsp.trace_link(tld(), &["--trace", "f"], &objects), &saved);
    assert_recorded(&events(&bsp.path("loop.tld")));
    added("tld", recording);
    let idle = bsp.run(
        bsp.trace_link(
            tld(),
            &["--trace", "f,never", "--trigger", "never"],
            &objects,
        ),
        &saved,
    );
    assert!(events(&bsp.path("loop.tld")).is_empty());
    added("tld, not recording", idle);

    let Some(original) = original else { return };
    fs::write(bsp.path("loop.ini"), LOOP).unwrap();
    // It has no ring, so its buffer is large enough for the whole run. The program checks that it was used.
    bsp.gcc(&["-c", "-DCHECK_RTEMS_TLD"])
        .arg(repository("tests/programs/cost/loop.c"))
        .succeeds();
    added(
        "rtems-tld",
        bsp.run(
            bsp.trace_link(Command::new(original), &["-C", "loop.ini"], &objects),
            &untraced,
        ),
    );
}

fn link_time(bsp: &Bsp, source: &Path, original: Option<&Path>) {
    let mut compile = bsp.gcc(&["-c", "-I"]);
    compile
        .arg(source.join("testsuites/support/include"))
        .arg(source.join("testsuites/samples/fileio/init.c"))
        .succeeds();
    fs::write(bsp.path("fileio.ini"), FILEIO).unwrap();
    let inputs = [
        "-o",
        "fileio.exe",
        "init.o",
        "-lrtemstest",
        "-Wl,--wrap=printf,--wrap=puts,--wrap=putchar",
    ];
    let time = |what, mut link: Command| row(what, measure(&mut link).wall_seconds * 1e3, "ms");
    time("a plain link of fileio", bsp.gcc(&inputs));
    time("tld", bsp.trace_link(tld(), &["-C", "fileio.ini"], &inputs));
    if let Some(original) = original {
        time(
            "rtems-tld",
            bsp.trace_link(Command::new(original), &["-C", "fileio.ini"], &inputs),
        );
    }
}
