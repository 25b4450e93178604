//! The CPUs and ABIs that the generated functions run on.

use std::fs;

use crate::support::{Program, Target};

pub struct Cpu {
    target: Target,
    /// For GCC, besides the target's own.
    pub flags: &'static str,
    pub clang: &'static str,
    /// Where Rust has a `core` for it.
    pub rust: Option<&'static str>,
    /// What to replace in the target's board file.
    board: [&'static str; 2],
}

const fn usual(target: Target, clang: &'static str, rust: Option<&'static str>) -> Cpu {
    Cpu {
        target,
        flags: "",
        clang,
        rust,
        board: ["", ""],
    }
}

pub const USUAL: [Cpu; 4] = [
    usual(Target::Linux, "", Some("x86_64-unknown-linux-gnu")),
    usual(
        Target::Leon3,
        "--target=sparc-none-elf -mcpu=leon3 -fintegrated-as",
        None,
    ),
    usual(
        Target::Mps2,
        "--target=thumbv7m-none-eabi -fshort-enums",
        Some("thumbv7m-none-eabi"),
    ),
    usual(
        Target::Riscv,
        "--target=riscv32-none-elf -march=rv32imac",
        Some("riscv32imac-unknown-none-elf"),
    ),
];

pub const OTHERS: [Cpu; 5] = [
    Cpu {
        target: Target::Mps2,
        flags: "-mcpu=cortex-m4 -mfloat-abi=hard",
        clang: "--target=thumbv7em-none-eabihf -mcpu=cortex-m4 -fshort-enums",
        rust: Some("thumbv7em-none-eabihf"),
        board: ["\"-M\", \"mps2-an385\"", "\"-M\", \"mps2-an386\""],
    },
    Cpu {
        flags: "-mcpu=cortex-m0",
        ..usual(
            Target::Mps2,
            "--target=thumbv6m-none-eabi -fshort-enums",
            Some("thumbv6m-none-eabi"),
        )
    },
    Cpu {
        flags: "-march=rv32imafc -mabi=ilp32f",
        ..usual(
            Target::Riscv,
            "--target=riscv32 -march=rv32imafc -mabi=ilp32f",
            None,
        )
    },
    Cpu {
        target: Target::Riscv,
        flags: "-march=rv64imafdc -mabi=lp64d -mcmodel=medany",
        clang: "--target=riscv64 -march=rv64imafdc -mabi=lp64d -mcmodel=medany",
        rust: None,
        board: ["riscv32", "riscv64"],
    },
    Cpu {
        flags: "-mcpu=cortex-a9 -marm -mfloat-abi=hard -mfpu=neon",
        ..usual(
            Target::Mps2,
            "--target=armv7a-none-eabihf -fshort-enums",
            None,
        )
    },
];

const CORTEX_A: &str = r#"
    clock = { address = 0x1000_005C, rate = 24_000_000, width = 32 }
    [simulator]
    command = ["qemu-system-arm", "-M", "vexpress-a9", "-audiodev", "none,id=none", "-semihosting"]
    ram = { address = 0x6000_0000, size = 0x800_0000 }
"#;

impl Cpu {
    pub fn name(&self) -> String {
        format!("{} {}", self.target, self.flags)
    }

    /// A program with its start-up code and `main`, and the flags with which tld links and runs it.
    pub fn program(&self) -> (Program, Vec<&'static str>, Vec<&'static str>) {
        let (target, flags): (_, Vec<_>) = (self.target, self.flags.split_whitespace().collect());
        if flags.is_empty() {
            let program = Program::new(target).source("values/main.c");
            return (program, Vec::new(), vec!["--board", target.name()]);
        }
        let mut program = Program::new(target).own_startup().cflags(&flags);
        if flags.contains(&"-marm") {
            program = (program.file("own.toml", CORTEX_A).cflags(&["-DNO_TIMER"]))
                .source("functions/cortex_a.c")
                .ldflags(&["--specs=rdimon.specs", "-Wl,-Ttext-segment=0x60010000"]);
        } else {
            let board = fs::read_to_string(target.directory().join("board.toml")).unwrap();
            program = program.file("own.toml", &board.replace(self.board[0], self.board[1]));
            for source in target.startup_sources() {
                let object = program.compile(&target.directory().join(source));
                program = program.ldflags(&[object.to_str().unwrap()]);
            }
            let script = target.ldflags();
            program = program.ldflags(&script.iter().map(String::as_str).collect::<Vec<_>>());
        }
        // The board's interrupt entry saves only 32 bits of each register.
        if self.flags.contains("rv64") {
            program = program.cflags(&["-DNO_TIMER"]);
        }
        let program = program.source("values/main.c").ldflags(&flags);
        let board = vec!["--board", "own.toml"];
        (program, [&board[..], &["-f", self.flags]].concat(), board)
    }
}
