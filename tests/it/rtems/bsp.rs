//! Any installed BSP of any version, with a board that is only a simulator.

use std::fs;
use std::process::Command;

use serde_json::Value;

use super::folder_from;
use super::port::assert_contexts_are_as_claimed;
use crate::support::cost::{Reading, assert_recorded};
use crate::support::{Running, calls, events, repository, tld};

pub struct Bsp {
    /// The variables that name its installation, and that of its tools.
    pub prefix: &'static str,
    pub tools: &'static str,
    pub version: u32,
    pub arch: &'static str,
    pub name: &'static str,
    pub qemu: &'static str,
    /// For each program: flags, and sources in `tests/programs/rtems`.
    pub extras: &'static [&'static str],
}

pub struct Run {
    pub console: String,
    pub events: Vec<Value>,
}

impl Bsp {
    pub const fn new(arch: &'static str, name: &'static str, qemu: &'static str) -> Self {
        Self {
            prefix: "TLD_RTEMS_PREFIX",
            tools: "TLD_RTEMS_PREFIX",
            version: 6,
            arch,
            name,
            qemu,
            extras: &[],
        }
    }

    /// Links `inputs`, which are like [`Self::extras`], and runs them.
    pub fn trace(&self, inputs: &[&str], flags: &[&str]) -> Run {
        let Self { arch, name, .. } = self;
        let (target, prefix) = (
            format!("{arch}-rtems{}", self.version),
            folder_from(self.prefix),
        );
        let package = prefix.join(format!("lib/pkgconfig/{target}-{name}.pc"));
        let package = fs::read_to_string(package).expect("the BSP is not installed");
        // RTEMS 5 has its flags only among the Cflags.
        let words = package.split_whitespace();
        let abi = words
            .map(|word| word.trim_start_matches("ABI_FLAGS="))
            .filter(|word| word.starts_with("-m"));
        let folder = tempfile::tempdir().unwrap();
        let in_folder = |command: &mut Command| command.current_dir(&folder).succeeds();
        let qemu: Vec<_> = self.qemu.split(' ').collect();
        let board = format!("[simulator]\ncommand = {qemu:?}\n");
        fs::write(folder.path().join("board.toml"), board).unwrap();
        in_folder(tld().args(["headers", "."]));

        let mut link = tld();
        link.arg("-E")
            .arg(folder_from(self.tools))
            .arg("-r")
            .arg(&prefix);
        link.arg(format!("-B{target}/{name}"));
        link.args(["--board=board.toml", "--buffer-size=256K"])
            .args(flags);
        link.args(["--", "-B"])
            .arg(prefix.join(format!("{target}/{name}/lib")));
        link.args(abi);
        link.args("-qrtems -O2 -g -I. -ffunction-sections -Wl,--gc-sections".split(' '));
        for input in self.extras.iter().chain(inputs) {
            match input.ends_with(".c") {
                false => link.arg(input),
                true => link.arg(repository("tests/programs/rtems").join(input)),
            };
        }
        in_folder(link.args(["-o", "app.exe"]));
        let ran = in_folder(tld().args(["run", "app.exe", "-o", "app.tld", "--timeout", "60"]));
        Run {
            console: ran.stdout,
            events: events(&folder.path().join("app.tld")),
        }
    }

    /// Shims and patches both tell each part of the context, and the uptime.
    pub fn check_contexts(&self) {
        for via in ["wrap", "patch"] {
            let run = self.trace(&["contexts.c"], &["--trace", "claim", "--via", via]);
            assert_contexts_are_as_claimed(&run.events);
        }
    }

    /// With every function patched, from start-up code to the dispatcher, the program still runs.
    pub fn check_whole_kernel(&self) {
        let inputs = ["-DCPUS=1", "-DIDLE_SECONDS=0", "tasks.c", "stamp.c"];
        let run = self.trace(&inputs, &["--trace", "*,sched:*", "--via", "patch"]);
        let said = "finished 1, then 0, triggered 1, present 1, used 1";
        assert!(run.console.contains(said), "{}", run.console);
        let calls = calls(&run.events);
        for start in ["> stamp(\"LATE\"", "> _Thread_Do_dispatch(", "* switch("] {
            assert!(calls.iter().any(|call| call.starts_with(start)), "{start}");
        }
    }

    pub fn check_cost(&self, most_instructions: f64) {
        let run = |name| self.trace(&["../cost/loop.c", "../cost/callee.c"], &["--trace", name]);
        let (without, with) = (run("never"), run("f"));
        assert_recorded(&with.events);
        let added = Reading::parse(&with.console).added_to(Reading::parse(&without.console));
        println!(
            "{} {}: a call adds {added:.1} instructions",
            self.name, self.version
        );
        assert!(added <= most_instructions);
    }
}
