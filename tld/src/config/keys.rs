//! The one table of options, for flags, INI, TOML and build scripts alike.

use std::ffi::OsString;
use std::path::PathBuf;

use super::section::{Section, conflict, plain_key};
use super::tracer::{Generate, Optimize, Options, Selector, ShimLanguage, Via};
use super::value::{Text, Value};
use crate::error::{Error, Placed, Result};
use crate::schema::Mode;
use crate::select::{Level, Levels, Pattern, parse_level};

type Setter = fn(&mut Options, &Given<'_>) -> Result<()>;

struct Key {
    /// The name in the manual, then other spellings: rtems-tld's keys and long flags differ.
    names: &'static [&'static str],
    /// Whether each use adds to the last.
    adds: bool,
    set: Setter,
}

const fn one(names: &'static [&'static str], set: Setter) -> Key {
    let adds = false;
    Key { names, adds, set }
}

const fn many(names: &'static [&'static str], set: Setter) -> Key {
    let adds = true;
    Key { names, adds, set }
}

#[rustfmt::skip]
const KEYS: &[Key] = &[
    many(&["path"], |to, given| given.add(&mut to.search_path, folders)),
    many(&["trace"], |to, given| given.add(&mut to.traces, selectors)),
    many(&["exclude"], |to, given| given.add(&mut to.excludes, selectors)),
    many(&["enable"], |to, given| given.add(&mut to.enables, selectors)),
    many(&["trigger"], |to, given| given.add(&mut to.triggers, selectors)),
    many(&["stop-trigger"], |to, given| given.add(&mut to.stop_triggers, selectors)),
    one(&["stop-after"], |to, given| given.set(&mut to.stop_after, number)),
    one(&["loglevel"], |to, given| given.set(&mut to.levels, |text| level(text).map(Levels::UpTo))),
    one(&["loglevel-only"], |to, given| given.set(&mut to.levels, |text| level(text).map(Levels::Only))),
    one(&["script"], |to, given| given.place(&mut to.script, path)),
    one(&["table-rows"], |to, given| given.place(&mut to.table_rows, number)),
    many(&["header"], |to, given| given.add(&mut to.headers, |given| given.value.c_lines())),
    one(&["strings"], |to, given| given.place(&mut to.strings, number)),
    many(&["capture"], |to, given| given.add(&mut to.captures, |given| super::extras::captures(given.value))),
    one(&["capture-bytes"], |to, given| given.place(&mut to.capture_bytes, number)),
    many(&["callers"], |to, given| given.add(&mut to.callers, selectors)),
    one(&["board"], |to, given| given.place(&mut to.board, board)),
    one(&["via"], |to, given| given.place(&mut to.via, |text| choice(text, WAYS))),
    one(&["clock-rate"], |to, given| given.set(&mut to.clock_rate, rate)),
    one(&["shim"], |to, given| given.set(&mut to.shim, |text| choice(text, SHIMS))),
    one(&["optimize"], |to, given| given.set(&mut to.optimize, |text| choice(text, GOALS))),
    one(&["buffer-size"], |to, given| given.place(&mut to.buffer_size, size)),
    one(&["mode"], |to, given| given.place(&mut to.mode, |text| choice(text, MODES))),
    one(&["cpus"], |to, given| given.place(&mut to.cpus, number)),
    one(&["noinit"], |to, given| given.place(&mut to.noinit, |text| Ok(text.value.clone()))),
    one(&["cc", "compiler"], |to, given| given.place(&mut to.compiler, tool)),
    one(&["ld", "linker"], |to, given| given.place(&mut to.linker, tool)),
    one(&["prefix", "exec-prefix"], |to, given| given.place(&mut to.exec_prefix, tool)),
    many(&["cflags"], |to, given| given.add(&mut to.cflags, flags)),
    one(&["rtems-path", "rtems"], |to, given| given.place(&mut to.rtems_path, path)),
    one(&["rtems-bsp"], |to, given| given.place(&mut to.rtems_bsp, |text| Ok(text.value.replace('\\', "/")))),
    one(&["wrapper"], |to, given| given.set(&mut to.wrapper, |text| Ok(text.new_path()))),
    one(&["dependency-file"], |to, given| given.set(&mut to.dependency_file, |text| Ok(text.new_path()))),
    one(&["keep"], |to, given| given.raise(&mut to.keep, switch)),
    one(&["warn"], |to, given| given.raise(&mut to.warn, switch)),
    one(&["verbose"], |to, given| given.raise(&mut to.verbose, verbosity)),
    one(&["dump-on-error"], |to, given| given.raise(&mut to.dump_on_error, switch)),
    one(&["gen-names"], |to, given| given.set(&mut to.gen_names, generate)),
    one(&["gen-sigs"], |to, given| given.set(&mut to.gen_sigs, generate)),
    one(&["gen-enables"], |to, given| given.set(&mut to.gen_enables, generate)),
    one(&["gen-triggers"], |to, given| given.set(&mut to.gen_triggers, generate)),
];

/// The keys that give a file its structure, and those of generators and providers.
#[rustfmt::skip]
const OTHER_KEYS: &[&str] = &[
    "name", "config", "include", "options", "traces", "excludes", "enables", "triggers",
    "stop-triggers", "functions", "signatures", "headers", "define", "defines",
    "generator", "built-in", "code", "code-blocks", "lock-model", "lock-local", "lock-acquire",
    "lock-release", "buffer-local", "entry-alloc", "entry-trace", "arg-trace", "exit-alloc",
    "exit-trace", "ret-trace",
    "providers", "provider", "level", "requires", "function", "probe",
    "beside", "success", "forever", "mutex",
];

const WAYS: &[(&str, Via)] = &[
    ("auto", Via::Auto),
    ("wrap", Via::Wrap),
    ("patch", Via::Patch),
];
const SHIMS: &[(&str, ShimLanguage)] = &[("c", ShimLanguage::C), ("rust", ShimLanguage::Rust)];
const GOALS: &[(&str, Optimize)] = &[("speed", Optimize::Speed), ("size", Optimize::Size)];
const MODES: &[(&str, Mode)] = &[
    ("stop", Mode::Stop),
    ("overwrite", Mode::Overwrite),
    ("stream", Mode::Stream),
];

pub fn all_names() -> impl Iterator<Item = &'static str> {
    (option_names().chain(OTHER_KEYS.iter().copied())).chain(super::kernel::kernel_keys())
}

pub fn option_names() -> impl Iterator<Item = &'static str> {
    KEYS.iter().flat_map(|key| key.names).copied()
}

fn find(name: &str) -> Option<&'static Key> {
    let name = plain_key(name);
    KEYS.iter().find(|key| key.names.contains(&name.as_str()))
}

/// Whether these are two keys that set the same option in different ways.
pub fn are_rivals(one: &str, other: &str) -> bool {
    one != other && [one, other].iter().all(|key| key.starts_with("loglevel"))
}

impl Options {
    /// Sets an option by its key, as a flag or a build script does. A list is added to.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let unknown = || Error::new(format!("unknown option `{key}`")).suggest(key, option_names());
        let given = Given {
            value: &Value::Exact(value.to_owned().into()),
            from_library: false,
        };
        (find(key).ok_or_else(unknown)?.set)(self, &given)
    }

    /// Takes the options in `section` that `wanted` accepts. What is already set stays.
    pub(super) fn read(
        &mut self,
        section: &Section,
        from_library: bool,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let mut seen: Vec<(&str, Text)> = Vec::new();
        for entry in &section.entries {
            let Some(key) = find(&entry.key.value).filter(|key| wanted(key.names[0])) else {
                continue;
            };
            entry.used.set(true);
            let value = entry.value()?;
            if !key.adds {
                let (name, text) = (key.names[0], value.one()?);
                if let Some((other, _)) = seen.iter().find(|(seen, _)| are_rivals(seen, name)) {
                    let error = Error::new(format!("`{name}` cannot be used with `{other}`"));
                    return Err(error.at(&entry.key.place).help("remove one of the two"));
                }
                match seen.iter().find(|(seen, _)| *seen == name) {
                    Some((_, first)) if first.value == text.value => {}
                    Some((_, first)) => return Err(conflict(name, first, value.place())),
                    None => seen.push((name, text)),
                }
            }
            let given = Given {
                value,
                from_library,
            };
            (key.set)(self, &given)?;
        }
        Ok(())
    }
}

struct Given<'a> {
    value: &'a Value,
    from_library: bool,
}

impl Given<'_> {
    fn add<T>(&self, list: &mut Vec<T>, read: fn(&Self) -> Result<Vec<T>>) -> Result<()> {
        list.extend(read(self)?);
        Ok(())
    }

    /// A file fills only what is still empty, which is how the command line wins.
    fn set<T>(&self, slot: &mut Option<T>, read: impl Fn(&Text) -> Result<T>) -> Result<()> {
        let value = self.read(read)?;
        if slot.is_none() || self.value.place().is_none() {
            *slot = Some(value);
        }
        Ok(())
    }

    fn place<T>(&self, slot: &mut Option<Placed<T>>, read: fn(&Text) -> Result<T>) -> Result<()> {
        self.set(slot, |text| Ok(text.with(read(text)?)))
    }

    fn raise<T: Ord + Copy>(&self, slot: &mut T, read: fn(&Text) -> Result<T>) -> Result<()> {
        *slot = self.read(read)?.max(*slot);
        Ok(())
    }

    fn read<T>(&self, read: impl Fn(&Text) -> Result<T>) -> Result<T> {
        let text = self.value.one()?;
        read(&text).map_err(|error| error.at(&text.place))
    }
}

fn selectors(given: &Given<'_>) -> Result<Vec<Selector>> {
    let selector = |name: &Text| Selector {
        pattern: name.with(Pattern::new(&name.value)),
        optional: given.from_library,
    };
    let names = given.value.names()?;
    // An empty flag is likely an unset shell variable. In a file, an empty list is allowed.
    if names.is_empty() && given.value.place().is_none() {
        return Err(Error::new("a pattern is missing").help("`*` matches everything"));
    }
    Ok(names.iter().map(selector).collect())
}

fn folders(given: &Given<'_>) -> Result<Vec<PathBuf>> {
    let folders = match given.value.place() {
        Some(_) => given.value.list()?,
        None => vec![given.value.one()?],
    };
    Ok(folders.iter().map(Text::existing_path).collect())
}

fn flags(given: &Given<'_>) -> Result<Vec<OsString>> {
    Ok(given.value.words()?.into_iter().map(Into::into).collect())
}

fn path(text: &Text) -> Result<PathBuf> {
    Ok(text.existing_path())
}

/// A bare name is for PATH to resolve, whatever lies beside the file.
fn tool(text: &Text) -> Result<OsString> {
    Ok(match text.value.contains(['/', '\\']) {
        true => text.existing_path().into(),
        false => text.value.clone().into(),
    })
}

fn board(text: &Text) -> Result<String> {
    Ok(match text.value.to_lowercase().ends_with(".toml") {
        true => text.existing_path().display().to_string(),
        false => text.value.clone(),
    })
}

pub fn level(text: &Text) -> Result<Level> {
    parse_level(&text.value).map_err(|error| error.at(&text.place))
}

pub fn choice<T: Copy>(text: &Text, choices: &[(&str, T)]) -> Result<T> {
    let typed = plain_key(&text.value);
    let found = choices.iter().find(|(name, _)| *name == typed);
    found.map(|&(_, value)| value).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        Error::new(format!(
            "`{}` is not one of: {}",
            text.value,
            names.join(", ")
        ))
        .at(&text.place)
        .help("use one of those")
        .suggest(&typed, names)
    })
}

fn switch(text: &Text) -> Result<bool> {
    let on = ["true", "yes", "on", "enable", "1"].map(|name| (name, true));
    let off = ["false", "no", "off", "disable", "0"].map(|name| (name, false));
    choice(text, &[on, off].concat())
}

fn verbosity(text: &Text) -> Result<u8> {
    switch(text).map(u8::from).or_else(|_| number(text))
}

fn generate(text: &Text) -> Result<Generate> {
    let choices = [
        ("enable", Generate::Enable),
        ("disable", Generate::Disable),
        ("global-on", Generate::GlobalOn),
    ];
    match switch(text) {
        Ok(true) => Ok(Generate::Enable),
        Ok(false) => Ok(Generate::Disable),
        Err(_) => choice(text, &choices),
    }
}

fn number<T: TryFrom<u64>>(text: &Text) -> Result<T> {
    let number = integer(&text.value).and_then(|number| number.try_into().ok());
    number.ok_or_else(|| {
        let most = u64::MAX >> (64 - 8 * size_of::<T>());
        Error::new(format!("`{}` is not a number from 0 to {most}", text.value))
            .help("write a whole number, such as 16 or 0x10")
    })
}

fn size(text: &Text) -> Result<u64> {
    let typed = text.value.to_lowercase();
    let units = [("k", 10), ("m", 20), ("g", 30)].into_iter();
    let mut units =
        units.flat_map(|(unit, shift)| ["", "b", "ib"].map(|end| (unit.to_owned() + end, shift)));
    let scaled = units.find_map(|(unit, shift)| Some((typed.strip_suffix(&unit)?, shift)));
    let (digits, shift) = scaled.unwrap_or((&typed, 0));
    let bytes = integer(digits.trim()).and_then(|number| number.checked_mul(1 << shift));
    bytes.ok_or_else(|| {
        Error::new(format!("`{}` is not a size", text.value))
            .help("write a number of bytes, such as 16384, 0x4000, 16K or 1M")
    })
}

fn rate(text: &Text) -> Result<u64> {
    let typed = text.value.to_lowercase().replace('_', "");
    let typed = typed.strip_suffix("hz").unwrap_or(&typed).trim();
    let mut units = [("k", 1e3), ("m", 1e6), ("g", 1e9)].into_iter();
    let scaled = units.find_map(|(unit, factor)| Some((typed.strip_suffix(unit)?.trim(), factor)));
    let (digits, factor) = scaled.unwrap_or((typed, 1.0));
    let number = integer(digits)
        .map(|whole| whole as f64)
        .or(digits.parse().ok());
    let hertz = number
        .map(|number| number * factor)
        .filter(|hertz| (1.0..=1e12).contains(hertz));
    hertz.map(|hertz| hertz.round() as u64).ok_or_else(|| {
        Error::new(format!("`{}` is not a rate", text.value))
            .help("write ticks a second, such as 168000000, 168MHz or 32.768kHz")
    })
}

fn integer(text: &str) -> Option<u64> {
    let digits = text.replace('_', "").to_lowercase();
    match digits.strip_prefix("0x") {
        Some(hexadecimal) => u64::from_str_radix(hexadecimal, 16).ok(),
        None => digits.parse().ok(),
    }
}
