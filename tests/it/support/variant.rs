//! Other CPUs and ABIs than a target's own, which its compiler and most of its board serve too.

use std::fmt;
use std::fs;

use super::{Program, Target};

#[derive(Clone, Copy)]
pub struct Variant {
    pub target: Target,
    /// For GCC, besides the target's own.
    pub flags: &'static str,
    /// What to replace in the target's board file.
    board: [&'static str; 2],
}

const VEXPRESS_A9: &str = r#"
    clock = { address = 0x1000_005C, rate = 24_000_000, width = 32 }
    [simulator]
    command = ["qemu-system-arm", "-M", "vexpress-a9", "-audiodev", "none,id=none", "-semihosting"]
    ram = { address = 0x6000_0000, size = 0x800_0000 }
"#;

/// Debian's libgcc for PowerPC needs an FPU. Only `printf` refers to those for doubles, for what no test
/// prints. The results of the other two only go into a hash.
const NO_SOFT_FLOATS: &str = r#"
    __asm__(".irp name, adddf3, subdf3, muldf3, divdf3, nedf2, eqdf2, ltdf2, ledf2, gtdf2, gedf2, unorddf2, "
            "fixdfsi, fixunsdfsi, fixunsdfdi, floatsidf, floatunsidf, floatundidf\n"
            ".globl __\\name\n__\\name:\n.endr\ntrap");
    __asm__(".globl __addsf3, __mulsf3\n__addsf3:\n__mulsf3:\nadd 3, 3, 4\nblr");
"#;

impl Variant {
    pub const CORTEX_M0: Self = Self::with(Target::Mps2, "-mcpu=cortex-m0");
    pub const CORTEX_M4: Self = Self {
        board: ["\"-M\", \"mps2-an385\"", "\"-M\", \"mps2-an386\""],
        ..Self::with(Target::Mps2, "-mcpu=cortex-m4 -mfloat-abi=hard")
    };
    /// Its C library is Thumb, so both instruction sets are in the image.
    pub const CORTEX_A9: Self = Self::with(
        Target::Mps2,
        "-mcpu=cortex-a9 -marm -mfloat-abi=hard -mfpu=neon",
    );
    pub const RV64: Self = Self {
        board: ["riscv32", "riscv64"],
        ..Self::with(
            Target::Riscv,
            "-march=rv64imafdc -mabi=lp64d -mcmodel=medany",
        )
    };
    /// As RTEMS has it.
    pub const E500_SOFT_FLOAT: Self = Self {
        board: [", \"-cpu\", \"e500mc\"", ""],
        ..Self::with(
            Target::PowerPc,
            "-mcpu=8548 -msoft-float -msvr4-struct-return",
        )
    };

    pub const fn with(target: Target, flags: &'static str) -> Self {
        Self {
            target,
            flags,
            board: ["", ""],
        }
    }

    pub fn is_cortex_a(self) -> bool {
        self.flags == Self::CORTEX_A9.flags
    }

    fn board(self) -> String {
        match self.is_cortex_a() {
            true => VEXPRESS_A9.into(),
            false => fs::read_to_string(self.target.directory().join("board.toml"))
                .unwrap()
                .replace(self.board[0], self.board[1]),
        }
    }

    /// The simulator's command.
    pub fn qemu(self) -> String {
        let board: toml::Table = self.board().parse().unwrap();
        let words = board["simulator"]["command"].as_array().unwrap().iter();
        let words: Vec<_> = words.map(|word| word.as_str().unwrap()).collect();
        words.join(" ")
    }

    /// A program that has its start-up code.
    pub fn program(self) -> Program {
        let (target, flags): (_, Vec<_>) = (self.target, self.flags.split_whitespace().collect());
        if flags.is_empty() {
            return Program::new(target);
        }
        let mut program = (Program::new(target).own_startup())
            .file("own.toml", &self.board())
            .cflags(&flags)
            .ldflags(&flags);
        if self.is_cortex_a() {
            return (program.source("functions/cortex_a.c"))
                .ldflags(&["--specs=rdimon.specs", "-Wl,-Ttext-segment=0x60010000"]);
        }
        for source in target.startup_sources() {
            let object = program.compile(&target.directory().join(source));
            program = program.ldflags(&[object.to_str().unwrap()]);
        }
        if flags.contains(&"-msoft-float") {
            program = program.code("no_floats.c", NO_SOFT_FLOATS);
        }
        let script = target.ldflags();
        program.ldflags(&script.iter().map(String::as_str).collect::<Vec<_>>())
    }

    /// What `tld run` needs for an image that is not traced.
    pub fn run_flags(self) -> Vec<&'static str> {
        match self.flags {
            "" => vec!["--board", self.target.name()],
            _ => vec!["--board", "own.toml"],
        }
    }

    /// What a traced link of [`Self::program`] needs.
    pub fn link_flags(self) -> Vec<&'static str> {
        match self.flags {
            "" => Vec::new(),
            flags => vec!["--board", "own.toml", "-f", flags],
        }
    }
}

impl From<Target> for Variant {
    fn from(target: Target) -> Self {
        Self::with(target, "")
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.target, self.flags)
    }
}
