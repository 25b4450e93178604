//! Enabling and disabling probes on a running board, by writing what `tld_enable` would.

use std::collections::BTreeMap;
use std::io;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use trace_buffer::control::{Phase, setting};
use trace_buffer::ring;

use super::Feed;
use super::running::Memory;
use crate::capture::{Image, console};
use crate::decode::counted;
use crate::error::{Error, Result};
use crate::schema::Schema;
use crate::select::Pattern;

/// A reset undoes the rules, and not every reset shows in the rings.
const REWRITE_AFTER: Duration = Duration::from_millis(500);

pub struct Rule {
    pub pattern: Pattern,
    pub enables: bool,
}

pub struct Switches<'a> {
    /// Or the symbol that the image lacks.
    arrays: Result<Arrays, &'static str>,
    schema: &'a Schema,
    /// By probe, what the rules so far have made of it.
    wanted: BTreeMap<usize, bool>,
    /// When that was last written, unless it has changed since.
    written: Option<Instant>,
    typed: Receiver<String>,
}

/// The arrays that have a byte for each probe, by address.
struct Arrays {
    linked: u64,
    changes: u64,
    gates: u64,
    /// Not an array: the word that says whether the firmware starts by waiting for a trigger.
    starts_armed: u64,
}

impl Arrays {
    fn of(image: &Image) -> Result<Self, &'static str> {
        let address = |name| image.variable(name).map(|range| range.start).ok_or(name);
        Ok(Self {
            linked: address("tld_settings")?,
            changes: address("tld_changes")?,
            gates: address("__tld_gates")?,
            starts_armed: address("__tld_config")? + size_of::<ring::Layout>() as u64,
        })
    }
}

impl<'a> Switches<'a> {
    /// More rules may be typed on standard input.
    pub fn new(image: &'a Image, rules: Vec<Rule>) -> Result<Self> {
        let (sender, typed) = mpsc::channel();
        let mut this = Self {
            arrays: Arrays::of(image),
            schema: image.schema()?,
            wanted: BTreeMap::new(),
            written: None,
            typed,
        };
        for rule in &rules {
            this.add(rule)?;
        }
        if !console::is_in_background() {
            let mut lines = std::iter::from_fn(|| io::stdin().lines().next()?.ok());
            thread::spawn(move || lines.try_for_each(|line| sender.send(line)));
        }
        Ok(this)
    }

    /// Carries out what has been typed, and keeps the earlier rules in force.
    pub fn serve(
        &mut self,
        memory: &mut dyn Memory,
        has_recorded: bool,
        feed: &Feed,
    ) -> io::Result<()> {
        let lines: Vec<String> = self.typed.try_iter().collect();
        let answers: Vec<String> = lines.iter().filter_map(|line| self.obey(line)).collect();
        let is_due = self
            .written
            .is_none_or(|time| time.elapsed() >= REWRITE_AFTER);
        if is_due
            && !self.wanted.is_empty()
            && let Ok(arrays) = &self.arrays
        {
            self.write(memory, arrays, has_recorded)?;
            self.written = Some(Instant::now());
        }
        answers.into_iter().for_each(|answer| feed.notice(answer));
        Ok(())
    }

    /// Gives the answer, if the line needs one.
    fn obey(&mut self, line: &str) -> Option<String> {
        let mut words = line.split_whitespace();
        let (verb, pattern) = (words.next()?, words.next());
        let (Some(pattern), "enable" | "disable", None) = (pattern, verb, words.next()) else {
            return Some("type `enable PATTERN` or `disable PATTERN`".into());
        };
        let rule = Rule {
            pattern: Pattern::new(pattern.trim_matches(['\'', '"'])),
            enables: verb == "enable",
        };
        Some(match self.add(&rule) {
            Ok(count) => format!("{verb}d {}", counted(count, "probe")),
            Err(error) => error.message().to_owned(),
        })
    }

    /// Gives the number of probes that it matches.
    fn add(&mut self, rule: &Rule) -> Result<u64> {
        if let Err(symbol) = self.arrays {
            let message =
                format!("probes cannot be switched, as the image has no symbol `{symbol}`");
            return Err(
                Error::new(message).help("give the ELF as it was linked, with its local symbols")
            );
        }
        let (parts, mut count) = (rule.pattern.parts(), 0);
        for (index, probe) in self.schema.probes.iter().enumerate() {
            if probe.matches(&parts)
                && probe
                    .points()
                    .iter()
                    .any(|&point| parts.matches_point(point))
            {
                self.wanted.insert(index, rule.enables);
                (self.written, count) = (None, count + 1);
            }
        }
        let (typed, probes) = (rule.pattern.as_str(), self.schema.probes.iter());
        match count {
            0 => Err(
                Error::new(format!("no probe in this image matches `{typed}`"))
                    .help("only what was traced at the link can be switched")
                    .suggest(typed, probes.map(|probe| probe.name.as_str())),
            ),
            count => Ok(count),
        }
    }

    fn write(
        &self,
        memory: &mut dyn Memory,
        arrays: &Arrays,
        has_recorded: bool,
    ) -> io::Result<()> {
        let mut read = |address| {
            let mut bytes = vec![0; self.schema.probes.len()];
            memory.read(address, &mut bytes).map(|()| bytes)
        };
        let (linked, changes, gates) = (
            read(arrays.linked)?,
            read(arrays.changes)?,
            read(arrays.gates)?,
        );
        let mut starts_armed = [0; 4];
        memory.read(arrays.starts_armed, &mut starts_armed)?;
        let first = if starts_armed != [0; 4] {
            Phase::Armed
        } else {
            Phase::Running
        };
        let gate = |phase: Phase, probe: usize, changes: u8| {
            u8::from(phase.opens_gate(linked[probe] ^ changes) != first.opens_gate(linked[probe]))
        };
        // The gates show the phase. Where they fit two, an open gate does no harm while recording is
        // stopped, but would act as a trigger while it waits for one.
        let fits = |&phase: &Phase| {
            (0..gates.len()).all(|probe| gates[probe] == gate(phase, probe, changes[probe]))
        };
        let likeliest = if has_recorded { Phase::Running } else { first };
        let phase = [likeliest, Phase::Running, Phase::Armed]
            .into_iter()
            .find(fits);

        for (&probe, &enables) in &self.wanted {
            if ((linked[probe] ^ changes[probe]) & setting::ENABLED != 0) != enables {
                let changed = changes[probe] ^ setting::ENABLED;
                let gate = gate(phase.unwrap_or(Phase::Stopped), probe, changed);
                memory.write(arrays.changes + probe as u64, &[changed])?;
                memory.write(arrays.gates + probe as u64, &[gate])?;
            }
        }
        Ok(())
    }
}
