//! A board: its clock, how to tell who is running, and its simulator. One TOML file describes it.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use toml::Spanned;

use crate::config::read_text;
use crate::error::{Error, Place, Placed, Result, Source};

/// The section of a traced ELF that holds its board's TOML text. It is never loaded.
pub const SECTION: &str = ".tld.board";

/// The board of a program that runs as a process.
pub const LINUX: &str = "linux";

const BUILT_IN: [(&str, &str); 4] = [
    (LINUX, include_str!("../../../targets/linux/board.toml")),
    ("leon3", include_str!("../../../targets/leon3/board.toml")),
    (
        "mps2-an385",
        include_str!("../../../targets/mps2-an385/board.toml"),
    ),
    (
        "riscv32-virt",
        include_str!("../../../targets/riscv32-virt/board.toml"),
    ),
];

#[derive(Clone, Debug, Serialize)]
pub struct Board {
    pub name: String,
    /// The usual compiler, for when nothing names another.
    pub compiler: Option<String>,
    /// The flags that go with [`Self::compiler`].
    pub cflags: Vec<String>,
    /// Only `linux` has none.
    pub clock: Option<Clock>,
    pub context: Context,
    pub simulator: Option<Simulator>,
    /// The TOML that says all this.
    #[serde(skip)]
    pub source: Arc<Source>,
}

/// A free-running counter. A template sees exactly one of `address`, `csr` and `function`.
#[derive(Clone, Debug, Serialize)]
pub struct Clock {
    /// Ticks a second.
    pub rate: u64,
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
    /// A RISC-V CSR. Beyond 32 bits, RV32 has the rest in the CSR of that name plus `h`.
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenBoard {
    name: Option<String>,
    compiler: Option<String>,
    #[serde(default)]
    cflags: Vec<String>,
    clock: Option<Spanned<WrittenClock>>,
    #[serde(default)]
    context: Context,
    simulator: Option<WrittenSimulator>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenClock {
    rate: Spanned<u64>,
    width: Spanned<u64>,
    #[serde(default)]
    direction: Direction,
    address: Option<Spanned<u64>>,
    csr: Option<Spanned<String>>,
    function: Option<Spanned<String>>,
    #[serde(default)]
    setup: Vec<Spanned<WordWrite>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenSimulator {
    command: Spanned<Vec<String>>,
    ram: Option<Ram>,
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
            let names = BUILT_IN.map(|(name, _)| name);
            return Err(Error::new(format!("no board is called `{}`", name.value))
                .at(&name.place)
                .note(format!("the built-in boards are {}", names.join(", ")))
                .help("name one of them, or a TOML file that describes yours")
                .suggest(&name.value, names));
        }
        Self::parse(read_text(path).map_err(|error| error.at(&name.place))?)
    }

    pub fn built_in() -> impl Iterator<Item = Self> {
        BUILT_IN.into_iter().map(|(name, text)| {
            let (name, text) = (format!("{name}/board.toml"), text.to_owned());
            Self::parse(Arc::new(Source { name, text })).expect("a built-in board is valid")
        })
    }

    pub fn parse(source: Arc<Source>) -> Result<Self> {
        let written: WrittenBoard =
            toml::from_str(&source.text).map_err(|error| explain(&error, &source))?;
        let stem = Path::new(&source.name).file_stem().unwrap_or_default();
        let name = written.name.unwrap_or(stem.to_string_lossy().into());
        if written.clock.is_none() && name != LINUX {
            return Err(Error::new(format!("`{}` has no clock", source.name))
                .help("add a `[clock]` table with `address`, `rate`, `width` and `direction`"));
        }
        let clock = written.clock.map(|clock| check_clock(clock, &source));
        let simulator = written
            .simulator
            .map(|simulator| check_simulator(simulator, &source));
        let clock = clock.transpose()?;
        let mut context = written.context;
        if (clock.as_ref()).is_some_and(|clock| clock.counter.is_of_own_port()) {
            context.ask_own_port();
        }
        Ok(Self {
            name,
            compiler: written.compiler,
            cflags: written.cflags,
            clock,
            context,
            simulator: simulator.transpose()?,
            source,
        })
    }

    /// The TOML text, for [`SECTION`].
    pub fn text(&self) -> &str {
        &self.source.text
    }

    pub fn is_linux(&self) -> bool {
        self.clock.is_none()
    }
}

fn error_at(source: &Arc<Source>, range: Range<usize>, message: impl Into<String>) -> Error {
    let source = Arc::clone(source);
    Error::new(message).at(&Place { source, range })
}

/// serde quotes the unknown word and then the known ones, which is all that a suggestion needs.
fn explain(error: &toml::de::Error, source: &Arc<Source>) -> Error {
    let message = error.message().replace(" field ", " key ");
    let range = error.span().unwrap_or_default();
    let mut quoted = message.split('`').skip(1).step_by(2);
    match (message.split_once(", expected "), quoted.next()) {
        (Some((unknown, known)), Some(typed)) if unknown.starts_with("unknown") => {
            error_at(source, range, unknown.replace("variant", "value"))
                .help(format!("expected {known}"))
                .suggest(typed, quoted)
        }
        _ => error_at(source, range, &message),
    }
}

fn check_clock(written: Spanned<WrittenClock>, source: &Arc<Source>) -> Result<Clock> {
    let table = written.span();
    let clock = written.into_inner();
    let require = |holds: bool, range: Range<usize>, message: &str, help: &str| match holds {
        true => Ok(()),
        false => Err(error_at(source, range, message).help(help)),
    };
    let aligned = |address: u64, range| {
        let help = "give the address of a 32-bit register";
        require(
            address.is_multiple_of(4),
            range,
            "this is not a word's address",
            help,
        )
    };
    let identifier = |name: Spanned<String>| {
        let text = name.get_ref();
        let valid = text.starts_with(|first: char| !first.is_ascii_digit())
            && (text.bytes()).all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let help = "give the name alone";
        require(valid, name.span(), "this is not a name", help).map(|()| name.into_inner())
    };

    let (rate, width) = (*clock.rate.get_ref(), *clock.width.get_ref());
    let help = "give its ticks a second";
    require(rate > 0, clock.rate.span(), "the clock has no rate", help)?;
    require(
        (8..=64).contains(&width),
        clock.width.span(),
        &format!("a counter cannot be {width} bits wide"),
        "give a width from 8 to 64",
    )?;
    let counter = match (clock.address, clock.csr, clock.function) {
        (Some(address), None, None) => {
            aligned(*address.get_ref(), address.span())?;
            let message = "a register at an `address` has 32 bits at most";
            let help = "say 32, or read the counter in a `function`";
            require(width <= 32, clock.width.span(), message, help)?;
            Counter::Address(address.into_inner())
        }
        (None, Some(csr), None) => Counter::Csr(identifier(csr)?),
        (None, None, Some(function)) => Counter::Function(identifier(function)?),
        _ => {
            return Err(error_at(source, table, "the clock needs one counter")
                .help("give exactly one of `address`, `csr` and `function`"));
        }
    };
    for write in &clock.setup {
        aligned(write.get_ref().address, write.span())?;
    }
    Ok(Clock {
        rate,
        width: width as u8,
        direction: clock.direction,
        counter,
        setup: clock.setup.into_iter().map(Spanned::into_inner).collect(),
    })
}

fn check_simulator(written: WrittenSimulator, source: &Arc<Source>) -> Result<Simulator> {
    let WrittenSimulator { command, ram } = written;
    if command.get_ref().is_empty() {
        return Err(error_at(source, command.span(), "the command is empty")
            .help(r#"for example, ["qemu-system-arm", "-M", "mps2-an385"]"#));
    }
    let command = command.into_inner();
    Ok(Simulator { command, ram })
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLOCK: &str = "[clock]\nrate = 1000\nwidth = 16\n";

    fn parse(text: &str) -> Result<Board> {
        let (name, text) = ("mine.toml".to_owned(), text.to_owned());
        Board::parse(Arc::new(Source { name, text }))
    }

    #[test]
    fn built_in_boards_carry_their_names() {
        let names: Vec<_> = Board::built_in().map(|board| board.name).collect();
        assert_eq!(names, BUILT_IN.map(|(name, _)| name));
    }

    #[test]
    fn a_clock_is_enough() {
        let board = parse(&format!("{CLOCK}address = 0x1000")).unwrap();
        assert_eq!(board.name, "mine");
        assert_eq!(board.clock.unwrap().counter, Counter::Address(0x1000));
    }

    #[test]
    fn mistakes_name_place_and_remedy() {
        for (rest, place, remedy) in [
            ("adress = 4", ":4:1", "did you mean `address`?"),
            ("csr = 'a'\ndirection = 'dwon'", ":5:13", "mean `down`?"),
            ("address = 2", ":4:11", "32-bit register"),
            ("function = 'now()'", ":4:12", "the name alone"),
            ("address = 4\ncsr = 'mcycle'", ":1:1", "exactly one of"),
            ("csr = 'a'\n[simulator]\ncommand = []", ":6:11", "qemu"),
        ] {
            let error = parse(&format!("{CLOCK}{rest}")).unwrap_err().to_string();
            assert!(error.contains(&format!("mine.toml{place}")), "{error}");
            assert!(error.contains(remedy), "{error}");
        }
        let error = Board::load(&"leon".to_owned().into()).unwrap_err();
        assert!(error.to_string().contains("did you mean `leon3`?"));
    }
}
