//! A board's file as it is written, and the checks on it.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use super::{Board, Clock, Context, Counter, Direction, LINUX, Ram, Simulator, WordWrite};
use crate::arch::{BOARD_CPUS, CoreCounter};
use crate::config::toml_document;
use crate::error::{Error, Place, Result, Source};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenBoard {
    extends: Option<Spanned<String>>,
    name: Option<String>,
    cpu: Option<Spanned<String>>,
    #[serde(rename = "rtems-symbol")]
    rtems_symbol: Option<String>,
    compiler: Option<String>,
    cflags: Option<Vec<String>>,
    clock: Option<Spanned<WrittenClock>>,
    #[serde(default)]
    context: Context,
    memory: Option<Vec<Ram>>,
    simulator: Option<WrittenSimulator>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenClock {
    rate: Option<Spanned<u64>>,
    width: Option<Spanned<u64>>,
    direction: Option<Direction>,
    address: Option<Spanned<u64>>,
    core: Option<CoreCounter>,
    csr: Option<Spanned<String>>,
    function: Option<Spanned<String>>,
    setup: Option<Vec<Spanned<WordWrite>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenSimulator {
    command: Spanned<Vec<String>>,
    ram: Option<Ram>,
}

fn read(source: &Arc<Source>) -> Result<WrittenBoard> {
    let mut document = toml_document(source)?;
    fold_keys(&mut document, source)?;
    let document = Spanned::new(0..source.text.len(), document);
    WrittenBoard::deserialize(Deserializer::from(document)).map_err(|error| explain(&error, source))
}

impl WrittenBoard {
    /// Takes from `base` what this leaves out. A built-in board is sound, so only a clock that
    /// mixes the two can be wrong in a key of the base's.
    fn extend(self, base: Self) -> Self {
        let (own, theirs) = (self.context, base.context);
        Self {
            cpu: self.cpu.or(base.cpu),
            rtems_symbol: self.rtems_symbol.or(base.rtems_symbol),
            compiler: self.compiler.or(base.compiler),
            cflags: self.cflags.or(base.cflags),
            clock: match (self.clock, base.clock) {
                (Some(own), Some(base)) => {
                    let table = own.span();
                    let whole = own.into_inner().extend(base.into_inner(), &table);
                    Some(Spanned::new(table, whole))
                }
                (own, base) => own.or(base),
            },
            context: Context {
                declarations: (theirs.declarations.into_iter().chain(own.declarations))
                    .reduce(|first, second| first + "\n" + &second),
                cpu: own.cpu.or(theirs.cpu),
                task: own.task.or(theirs.task),
                interrupt: own.interrupt.or(theirs.interrupt),
                nmi: own.nmi || theirs.nmi,
                unprivileged: own.unprivileged.or(theirs.unprivileged),
            },
            memory: self.memory.or(base.memory),
            simulator: self.simulator.or(base.simulator),
            ..self
        }
    }
}

impl WrittenClock {
    /// A clock with a counter of its own has nothing to do with the base's.
    fn extend(self, base: Self, table: &Range<usize>) -> Self {
        let named = [&self.csr, &self.function].map(Option::is_some);
        if self.address.is_some() || self.core.is_some() || named.contains(&true) {
            return self;
        }
        let here = |width: Spanned<u64>| Spanned::new(table.clone(), width.into_inner());
        Self {
            rate: self.rate.or(base.rate),
            width: self.width.or(base.width.map(here)),
            direction: self.direction.or(base.direction),
            setup: self.setup.or(base.setup),
            ..base
        }
    }
}

pub fn parse(source: Arc<Source>) -> Result<Board> {
    let mut written = read(&source)?;
    let mut is_linux = false;
    if let Some(base) = written.extends.take() {
        let (name, names) = (base.get_ref(), Board::names());
        let found = Board::built_in_source(name).ok_or_else(|| {
            let message = format!("no built-in board is called `{name}`");
            error_at(&source, base.span(), message)
                .help(format!("write one of {}", names.join(", ")))
                .suggest(name, names)
        })?;
        (written, is_linux) = (written.extend(read(&found)?), name == LINUX);
    }
    let stem = Path::new(&source.name).file_stem().unwrap_or_default();
    let name = written.name.unwrap_or(stem.to_string_lossy().into());
    // RTEMS has its own clock, so its board may be only a simulator.
    if written.clock.is_none() && written.simulator.is_none() && name != LINUX && !is_linux {
        return Err(Error::new(format!("`{}` has no clock", source.name))
            .help("add a `[clock]` table with `address`, `rate`, `width` and `direction`, or name a built-in board in `extends`"));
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
    Ok(Board {
        name,
        cpu: written.cpu.map(|cpu| check_cpu(cpu, &source)).transpose()?,
        rtems_symbol: written.rtems_symbol,
        compiler: written.compiler,
        cflags: written.cflags.unwrap_or_default(),
        clock,
        context,
        memory: written.memory.unwrap_or_default(),
        simulator: simulator.transpose()?,
        source,
    })
}

fn check_cpu(cpu: Spanned<String>, source: &Arc<Source>) -> Result<String> {
    let name = cpu.get_ref().to_ascii_lowercase();
    if BOARD_CPUS.contains(&name.as_str()) {
        return Ok(name);
    }
    Err(
        error_at(source, cpu.span(), format!("no CPU is called `{name}`")).help(format!(
            "write one of {}, or leave `cpu` out",
            BOARD_CPUS.join(", ")
        )),
    )
}

fn error_at(source: &Arc<Source>, range: Range<usize>, message: impl Into<String>) -> Error {
    let source = Arc::clone(source);
    Error::new(message).at(&Place { source, range })
}

/// Lets keys, and the values that are keywords, be in any letter case.
fn fold_keys(table: &mut DeTable<'_>, source: &Arc<Source>) -> Result<()> {
    for (mut key, mut value) in std::mem::take(table) {
        key.get_mut().to_mut().make_ascii_lowercase();
        match value.get_mut() {
            DeValue::String(word)
                if ["direction", "core", "unprivileged"].contains(&&**key.get_ref()) =>
            {
                word.to_mut().make_ascii_lowercase()
            }
            DeValue::Table(inner) => fold_keys(inner, source)?,
            DeValue::Array(items) => {
                for item in items.iter_mut() {
                    if let DeValue::Table(inner) = item.get_mut() {
                        fold_keys(inner, source)?;
                    }
                }
            }
            _ => {}
        }
        if table.contains_key(&key) {
            return Err(error_at(source, key.span(), "this key is given twice").help("remove one"));
        }
        table.insert(key, value);
    }
    Ok(())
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
        (Some((_, "a sequence")), _) => {
            error_at(source, range, "expected a list").help(r#"write ["one", "two"]"#)
        }
        (Some((_, "u32" | "u64")), _) => error_at(source, range, &message)
            .help("write a whole number with no quotes or unit, such as 25_000_000 or 0x4000"),
        _ => error_at(source, range, &message),
    }
}

fn check_clock(written: Spanned<WrittenClock>, source: &Arc<Source>) -> Result<Clock> {
    let table = written.span();
    let clock = written.into_inner();
    let (direction, setup) = (
        clock.direction.unwrap_or_default(),
        clock.setup.unwrap_or_default(),
    );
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

    if let Some(rate) = &clock.rate {
        let help = "give its ticks a second";
        require(
            *rate.get_ref() > 0,
            rate.span(),
            "the clock has no rate",
            help,
        )?;
    }
    let (width, width_span) = match (&clock.width, clock.core) {
        (Some(width), None) => (*width.get_ref(), width.span()),
        (None, Some(_)) if direction == Direction::Up => (32, table.clone()),
        (_, Some(_)) => {
            return Err(
                error_at(source, table, "tld knows how the core's counter counts")
                    .help("leave `width` and `direction` out"),
            );
        }
        (None, None) => {
            return Err(error_at(source, table, "missing key `width`")
                .help("give the counter's width in bits"));
        }
    };
    require(
        (8..=64).contains(&width),
        width_span.clone(),
        &format!("a counter cannot be {width} bits wide"),
        "give a width from 8 to 64",
    )?;
    let counter = match (clock.address, clock.csr, clock.function, clock.core) {
        (Some(address), None, None, None) => {
            aligned(*address.get_ref(), address.span())?;
            let message = "a register at an `address` has 32 bits at most";
            let help = "say 32, or read the counter in a `function`";
            require(width <= 32, width_span.clone(), message, help)?;
            Counter::Address(address.into_inner())
        }
        (None, Some(csr), None, None) => Counter::Csr(identifier(csr)?),
        (None, None, None, Some(core)) => Counter::Core(core),
        (None, None, Some(function), None) => Counter::Function(identifier(function)?),
        _ => {
            return Err(error_at(source, table, "the clock needs one counter")
                .help("give exactly one of `address`, `core`, `csr` and `function`"));
        }
    };
    for write in &setup {
        aligned(write.get_ref().address, write.span())?;
    }
    Ok(Clock {
        rate: clock.rate.map(Spanned::into_inner),
        width: width as u8,
        direction,
        counter,
        setup: setup.into_iter().map(Spanned::into_inner).collect(),
    })
}

fn check_simulator(written: WrittenSimulator, source: &Arc<Source>) -> Result<Simulator> {
    let WrittenSimulator { command, ram } = written;
    if command.get_ref().is_empty() {
        return Err(error_at(source, command.span(), "the command is empty")
            .help(r#"write it as ["qemu-system-CPU", "-M", "MACHINE"]"#));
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
        assert_eq!(names, Board::names());
    }

    #[test]
    fn a_clock_is_enough() {
        let board = parse(&format!("{CLOCK}address = 0x1000")).unwrap();
        assert_eq!(board.name, "mine");
        assert_eq!(board.clock.unwrap().counter, Counter::Address(0x1000));
    }

    #[test]
    fn a_board_takes_what_it_leaves_out_from_the_one_that_it_extends() {
        let extend = |rest| parse(&format!("extends = 'mps2-an385'\n{rest}"));
        let board = extend("context.task = 'current'\nclock.rate = 7").unwrap();
        let clock = board.clock.unwrap();
        assert_eq!((clock.rate, clock.width), (Some(7), 32));
        assert_eq!(clock.counter, Counter::Address(0x4002_8018));
        assert_eq!((&*board.name, board.memory.len()), ("mine", 3));
        assert_eq!(board.context.task.unwrap(), "current");
        assert!(board.simulator.is_some() && board.cpu.is_some());

        let own = extend("clock.core = 'cycles'").unwrap().clock.unwrap();
        assert_eq!(own.rate, None);
        let error = extend("clock.width = 40").unwrap_err().to_string();
        assert!(error.contains("mine.toml:2:15"), "{error}");
        let error = parse("extends = 'mps2-an386'").unwrap_err().to_string();
        assert!(error.contains("did you mean `mps2-an385`?"), "{error}");
    }

    #[test]
    fn keys_may_be_in_any_case() {
        let text = "[Clock]\nRATE = 9\nWidth = 8\nFunction = 'Now'\nDirection = 'Down'\nSetup = [{ Address = 4, Value = 1 }]";
        let clock = parse(text).unwrap().clock.unwrap();
        assert_eq!(
            (clock.rate, clock.direction, clock.setup[0].address),
            (Some(9), Direction::Down, 4)
        );
        assert_eq!(clock.counter, Counter::Function("Now".into()));
    }

    #[test]
    fn mistakes_name_place_and_remedy() {
        for (rest, place, remedy) in [
            ("adress = 4", ":4:1", "did you mean `address`?"),
            ("csr = 'a'\ndirection = 'dwon'", ":5:13", "mean `down`?"),
            ("csr = 'a'\nCSR = 'b'", ":", "given twice"),
            ("address = '0x10'", ":4:11", "no quotes"),
            (
                "csr = 'a'\n[simulator]\ncommand = 'q -M a'",
                ":6:11",
                "expected a list",
            ),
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
