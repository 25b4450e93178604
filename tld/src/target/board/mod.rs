//! A board: its clock, how to tell who is running, and its simulator. One TOML file describes it.

mod parse;

use std::path::Path;
use std::sync::Arc;

use include_dir::{Dir, include_dir};
use serde::{Deserialize, Serialize};

use crate::arch::CoreCounter;
use crate::config::read_text;
use crate::error::{Error, Placed, Result, Source};

/// The section of a traced ELF that holds its board's TOML text. It is never loaded.
pub const SECTION: &str = ".tld.board";

/// The board of a program that runs as a process.
pub const LINUX: &str = "linux";

static TARGETS: Dir = include_dir!("$CARGO_MANIFEST_DIR/targets");

#[derive(Clone, Debug, Serialize)]
pub struct Board {
    pub name: String,
    /// The [`Arch::name`](crate::arch::Arch::name) that programs for it must have.
    pub cpu: Option<String>,
    /// A symbol by which RTEMS's images for it are known.
    pub rtems_symbol: Option<String>,
    /// The usual compiler, for when nothing names another.
    pub compiler: Option<String>,
    /// The flags that go with [`Self::compiler`].
    pub cflags: Vec<String>,
    /// Only `linux` has none.
    pub clock: Option<Clock>,
    pub context: Context,
    /// RAM and flash that the image may not show.
    pub memory: Vec<Ram>,
    pub simulator: Option<Simulator>,
    /// The TOML that says all this.
    #[serde(skip)]
    pub source: Arc<Source>,
}

/// A free-running counter. A template sees exactly one of `address`, `core`, `csr` and `function`.
#[derive(Clone, Debug, Serialize)]
pub struct Clock {
    /// Ticks a second. Without it, the link needs `--clock-rate`.
    pub rate: Option<u64>,
    /// How many bits count: 8 to 64.
    pub width: u8,
    pub direction: Direction,
    #[serde(flatten)]
    pub counter: Counter,
    /// What starts the counter, before the first record.
    pub setup: Vec<WordWrite>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    #[default]
    Up,
    Down,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Counter {
    /// A 32-bit register in memory.
    Address(u64),
    /// A counter that the CPU's template starts and reads, as 32 bits that count up.
    Core(CoreCounter),
    /// A control and status register. Beyond 32 bits, a 32-bit CPU has the rest in the CSR of that name plus `h`.
    Csr(String),
    /// A C function of the firmware that takes nothing and returns the count.
    Function(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WordWrite {
    pub address: u64,
    pub value: u32,
}

/// C expressions that replace what the CPU's port would say.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Context {
    /// C that the expressions need.
    pub declarations: Option<String>,
    pub cpu: Option<String>,
    pub task: Option<String>,
    pub interrupt: Option<String>,
    /// Whether an interrupt that cannot be masked may call traced code.
    pub nmi: bool,
    pub unprivileged: Option<Unprivileged>,
}

/// What a shim does in code that cannot mask interrupts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unprivileged {
    /// There is no such code, whatever the image suggests.
    Never,
    /// It locks the ring instead. Records that find it locked are counted as lost.
    Record,
    /// It can reach the ring but not the clock, so it counts its records as lost.
    Count,
    /// It may be forbidden the ring, so it touches no memory.
    Skip,
}

#[derive(Clone, Debug, Serialize)]
pub struct Simulator {
    /// QEMU and the options that choose the machine. Never empty.
    pub command: Vec<String>,
    /// The machine's main memory, which QEMU can keep in a file.
    pub ram: Option<Ram>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ram {
    pub address: u64,
    pub size: u64,
}

impl Counter {
    /// Whether it says that the firmware has a whole port, as `trace_buffer::set_port!` makes.
    pub fn is_of_own_port(&self) -> bool {
        matches!(self, Self::Function(name) if name == "tld_port_clock")
    }
}

impl Context {
    fn ask_own_port(&mut self) {
        *self.declarations.get_or_insert_default() += "
size_t tld_port_cpu(void);
uint32_t tld_port_task(void);
_Bool tld_port_in_interrupt(void);";
        self.cpu.get_or_insert("tld_port_cpu()".into());
        self.task.get_or_insert("tld_port_task()".into());
        self.interrupt
            .get_or_insert("tld_port_in_interrupt()".into());
    }
}

impl Board {
    /// The built-in board of that name, or else the one in that file.
    pub fn load(name: &Placed<String>) -> Result<Self> {
        if let Some(board) = Self::built_in().find(|board| board.name == name.value) {
            return Ok(board);
        }
        let path = Path::new(&name.value);
        if path.extension().is_none() && !path.is_file() {
            let names = Self::names();
            return Err(Error::new(format!("no board is called `{}`", name.value))
                .at(&name.place)
                .note(format!("the built-in boards are {}", names.join(", ")))
                .help("name one of them, or a TOML file that describes yours")
                .suggest(&name.value, names));
        }
        Self::parse(read_text(path).map_err(|error| error.at(&name.place))?)
    }

    /// One for each `board.toml` in `targets/`.
    pub fn built_in() -> impl Iterator<Item = Self> {
        let sources = Self::names().into_iter().filter_map(Self::built_in_source);
        sources.map(|source| Self::parse(source).expect("a built-in board is valid"))
    }

    fn built_in_source(board: &str) -> Option<Arc<Source>> {
        let name = format!("{board}/board.toml");
        let text = String::from_utf8_lossy(TARGETS.get_file(&name)?.contents()).into();
        Some(Arc::new(Source { name, text }))
    }

    pub fn names() -> Vec<&'static str> {
        TARGETS
            .dirs()
            .filter(|folder| folder.contains(folder.path().join("board.toml")))
            .filter_map(|folder| folder.path().to_str())
            .collect()
    }

    /// The built-in board of an RTEMS image that `defines` these symbols.
    pub fn of_rtems(defines: impl Fn(&str) -> bool) -> Option<Self> {
        Self::built_in().find(|board| board.rtems_symbol.as_deref().is_some_and(&defines))
    }

    /// What to tell someone whose firmware has no board.
    pub fn advice() -> String {
        let boards = Self::built_in().filter(|board| !board.is_linux());
        let names: Vec<_> = boards.map(|board| board.name).collect();
        format!(
            "give --board {}, or a TOML file for your own",
            names.join(", ")
        )
    }

    pub fn parse(source: Arc<Source>) -> Result<Self> {
        parse::parse(source)
    }

    /// The TOML text, for [`SECTION`].
    pub fn text(&self) -> &str {
        &self.source.text
    }

    pub fn is_linux(&self) -> bool {
        self.clock.is_none() && self.simulator.is_none()
    }
}
