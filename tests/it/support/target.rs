//! The targets, and their start-up code in `targets/`.

use std::fmt;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Running, repository};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Linux,
    Leon3,
    Mps2,
    Riscv,
    PowerPc,
    AArch64,
}

impl Target {
    pub const ALL: [Self; 6] = [
        Self::Linux,
        Self::Leon3,
        Self::Mps2,
        Self::Riscv,
        Self::PowerPc,
        Self::AArch64,
    ];
    pub const BOARDS: [Self; 5] = [
        Self::Leon3,
        Self::Mps2,
        Self::Riscv,
        Self::PowerPc,
        Self::AArch64,
    ];
    /// For slow tests of what is the same on every CPU.
    pub const FEW: [Self; 4] = [Self::Linux, Self::Leon3, Self::Mps2, Self::Riscv];

    /// What `--board` calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Linux => "linux",
            Self::Leon3 => "leon3",
            Self::Mps2 => "mps2-an385",
            Self::Riscv => "riscv32-virt",
            Self::PowerPc => "ppce500",
            Self::AArch64 => "aarch64-virt",
        }
    }

    pub fn directory(self) -> PathBuf {
        repository("targets").join(self.name())
    }

    pub fn compiler(self) -> String {
        self.setting("BOARD_CC").concat()
    }

    /// A companion of the compiler, such as `nm` or `ar`.
    pub fn tool(self, name: &str) -> Command {
        let compiler = self.compiler();
        Command::new(format!(
            "{}{name}",
            compiler.strip_suffix("gcc").unwrap_or("")
        ))
    }

    /// The CPU, the ABI and the C library's headers.
    pub fn cflags(self) -> Vec<String> {
        self.setting("BOARD_CFLAGS")
    }

    /// The linker script and what goes with it.
    pub fn ldflags(self) -> Vec<String> {
        self.setting("BOARD_LDFLAGS")
    }

    /// The files of its directory that start a program.
    pub fn startup_sources(self) -> Vec<String> {
        self.setting("BOARD_SOURCES")
    }

    /// The start-up objects. They have no debug information, and are compiled once for all tests.
    pub fn startup(self) -> Vec<PathBuf> {
        let names = self.startup_sources();
        let mut hasher = DefaultHasher::new();
        self.cflags().hash(&mut hasher);
        for name in names.iter().map(String::as_str).chain(["../board.h"]) {
            fs::read(self.directory().join(name))
                .unwrap()
                .hash(&mut hasher);
        }
        let parent = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let cache = parent.join(format!("{self}-{:016x}", hasher.finish()));
        if !cache.exists() {
            let fresh = tempfile::tempdir_in(parent).unwrap();
            Command::new(self.compiler())
                .current_dir(&fresh)
                .args(self.cflags())
                .args([
                    "-O2",
                    "-Wall",
                    "-Wextra",
                    "-Werror",
                    "-ffunction-sections",
                    "-c",
                ])
                .args(names.iter().map(|name| self.directory().join(name)))
                .succeeds();
            // This fails if another test got there first, which is as good.
            let _ = fs::rename(&fresh, &cache);
        }
        let object = |name| cache.join(name).with_extension("o");
        names.iter().map(object).collect()
    }

    /// The words of a variable in the `board.mk` that the example's Makefile also reads.
    fn setting(self, variable: &str) -> Vec<String> {
        let directory = self.directory();
        let text = fs::read_to_string(directory.join("board.mk")).unwrap();
        let value = text
            .lines()
            .find_map(|line| line.strip_prefix(variable)?.strip_prefix(" ="));
        let expand = |word: &str| word.replace("$(BOARD_DIR)", directory.to_str().unwrap());
        value.unwrap().split_whitespace().map(expand).collect()
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
