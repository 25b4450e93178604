//! Real RTEMS under QEMU, mostly version 6 on sparc/leon3. A test is ignored unless `ci/test` finds what it needs:
//!
//! - `TLD_RTEMS_PREFIX`: the tools, and the BSPs built for one processor.
//! - `TLD_RTEMS_SMP_PREFIX`: the BSPs built with `RTEMS_SMP`.
//! - `TLD_RTEMS_5_PREFIX`, `TLD_RTEMS_7_PREFIX`: those versions' tools, and their sparc/leon3.
//! - `TLD_RTEMS_SOURCE`: RTEMS's source, for its fileio sample and its `waf`.
//! - `TLD_RTEMS_EXAMPLES`: rtems-examples, with its `rtems_waf`.

mod bsp;
mod check;
mod examples;
mod faults;
mod fileio;
mod library;
mod other_cpus;
mod port;
mod providers;
mod script;
mod versions;

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs, io};

use tempfile::TempDir;

use crate::support::{Running, repository, tld};

fn folder_from(variable: &str) -> PathBuf {
    let folder = env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set"));
    folder.into()
}

/// An installed BSP, and a folder to build in.
struct Rtems {
    tools: PathBuf,
    bsp: PathBuf,
    folder: TempDir,
}

impl Rtems {
    fn uniprocessor() -> Self {
        Self::at("TLD_RTEMS_PREFIX")
    }

    fn smp() -> Self {
        Self::at("TLD_RTEMS_SMP_PREFIX")
    }

    fn at(variable: &str) -> Self {
        let rtems = Self {
            tools: folder_from("TLD_RTEMS_PREFIX"),
            bsp: folder_from(variable),
            folder: tempfile::Builder::new()
                .prefix("with space")
                .tempdir()
                .unwrap(),
        };
        rtems.compile_programs(&["rtems/loader.c"]);
        rtems
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn lib(&self) -> PathBuf {
        self.bsp.join("sparc-rtems6/leon3/lib")
    }

    fn compile(&self, source: &Path, flags: &[&str]) {
        let mut command = Command::new(self.tools.join("bin/sparc-rtems6-gcc"));
        command
            .current_dir(&self.folder)
            .args(["-mcpu=leon3", "-O2", "-g", "-ffunction-sections"]);
        command
            .arg("-isystem")
            .arg(self.lib().join("include"))
            .args(flags);
        command.arg("-c").arg(source).succeeds();
    }

    /// Compiles files of `tests/programs/`.
    fn compile_programs(&self, paths: &[&str]) {
        for path in paths {
            self.compile(&repository("tests/programs").join(path), &[]);
        }
    }

    /// Makes `tasks.o` and `stamp.o`.
    fn compile_tasks(&self, cpus: u32) -> [&'static str; 2] {
        let folder = repository("tests/programs/rtems");
        self.compile(&folder.join("tasks.c"), &[&format!("-DCPUS={cpus}")]);
        self.compile(&folder.join("stamp.c"), &[]);
        ["tasks.o", "stamp.o"]
    }

    /// Links `app.exe`, with the BSP named on the command line.
    fn link(&self, flags: &[&str], inputs: &[&str]) -> Command {
        let mut command = tld();
        command.arg("-E").arg(&self.tools).arg("-r").arg(&self.bsp);
        command.args(["-B", "sparc/leon3"]).args(flags);
        self.with_link_line(command, inputs)
    }

    fn with_link_line(&self, mut command: Command, inputs: &[&str]) -> Command {
        command
            .current_dir(&self.folder)
            .args(["--", "-B"])
            .arg(self.lib());
        command.args([
            "-qrtems",
            "-mcpu=leon3",
            "-O2",
            "-g",
            "-Wl,--gc-sections",
            "-o",
            "app.exe",
        ]);
        command
            .args([
                "loader.o",
                "-Wl,--wrap=_SPARC_Memory_initialize,--wrap=bsp_start_on_secondary_processor",
            ])
            .args(inputs);
        command
    }

    /// Runs `app.exe`, and saves `app.tld`.
    fn run(&self) -> Command {
        let mut command = tld();
        command.current_dir(&self.folder);
        command.args(["run", "app.exe", "-o", "app.tld", "--timeout", "60"]);
        command
    }

    /// Runs an image that has no trace buffer of ours.
    fn run_untraced(&self, image: &str) -> Command {
        let mut command = tld();
        command.current_dir(&self.folder);
        command.args(["run", image, "--timeout", "60"]);
        command
    }
}

/// A user at the target's console.
struct Console(Child);

impl Console {
    fn start(mut command: Command) -> Self {
        Self(
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap(),
        )
    }

    /// Types `keys`, and returns what is printed up to `prompt`.
    #[track_caller]
    fn send(&mut self, keys: &str, prompt: &str) -> String {
        self.0
            .stdin
            .as_mut()
            .unwrap()
            .write_all(keys.as_bytes())
            .unwrap();
        let mut printed = Vec::new();
        let mut byte = [0];
        while !printed.ends_with(prompt.as_bytes()) {
            let read = self.0.stdout.as_mut().unwrap().read_exact(&mut byte);
            assert!(
                read.is_ok(),
                "no `{prompt}` after:\n{}",
                String::from_utf8_lossy(&printed)
            );
            printed.extend(byte.iter().filter(|&&byte| byte != b'\r'));
        }
        String::from_utf8_lossy(&printed).into()
    }

    #[track_caller]
    fn command(&mut self, line: &str) -> String {
        let printed = self.send(&format!("{line}\n"), "[/] # ");
        let reply = printed.split_once('\n').map_or("", |(_echo, reply)| reply);
        reply[..reply.rfind('\n').unwrap_or(0)].into()
    }

    fn shut_down(mut self) {
        self.send("shutdown\n", "shutdown");
        io::copy(self.0.stdout.as_mut().unwrap(), &mut io::sink()).unwrap();
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
