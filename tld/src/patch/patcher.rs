//! From the plan's requests and the plain image to the patched one.

use std::collections::{BTreeMap, HashMap};

use object::{Object, ObjectSymbol};
use trace_buffer::format::record;

use super::check::Check;
use super::image::{Image, Symbol};
use super::output::{Patched, fault, write};
use super::placement::{Fallback, Placement};
use super::trampolines::{Changes, Events};
use super::{Doubt, Reach, Recording, Request, Survey};
use crate::arch::Cpu;
use crate::arch::patches::{Event, Tuned};
use crate::error::{Error, Result};

/// The symbols of `patches.s.j2`: the room for trampolines, and the routines that they call.
pub const POOL: &str = "__tld_trampolines";
pub const GENERAL: &str = "__tld_patch";
const TUNED: &str = "__tld_patch_";
const GATES: &str = "__tld_gates";
/// What the linker must keep, though nothing refers to it yet.
pub const KEPT: [&str; 2] = [POOL, "__tld_patch_0"];

/// Hops, and what a linker relaxes, differ a little from one link to the next.
const SPARE_BYTES: u64 = 64;

pub struct Patcher {
    cpu: Cpu,
    wanted: Vec<Wanted>,
    pub recording: Recording,
    /// The room that the trampolines are thought to need.
    pub pool_bytes: u64,
}

struct Wanted {
    probe: usize,
    has_exit: bool,
    identity: Identity,
    size: u64,
}

/// What finds a symbol again in another link of the same objects.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Identity {
    name: String,
    /// If it has namesakes: its source file, and how many of them there come first.
    among: Option<(String, usize)>,
}

pub enum Outcome {
    Patched(Box<Patched>),
    /// The link has to be made again, with this many bytes for trampolines.
    NeedsRoom(u64),
}

impl Patcher {
    pub fn new(
        plain: &[u8],
        cpu: &Cpu,
        requests: &[Request],
        recording: Recording,
    ) -> Result<Self> {
        let mut patcher = Self {
            cpu: cpu.clone(),
            wanted: Vec::new(),
            recording,
            pool_bytes: SPARE_BYTES,
        };
        let survey = Survey::new(plain, cpu)?.ok_or_else(|| Error::new(Doubt::Cpu.to_string()))?;
        let identities = identities(&survey.image);
        let mut found = BTreeMap::new();
        for request in requests {
            let Ok(index) = survey.function(request.symbol_value) else {
                return Err(fault(format!(
                    "there is no function at {:#x}",
                    request.symbol_value
                )));
            };
            let (start, end) = {
                let own = &survey.functions.all[index].parts[0];
                (own.start, own.end)
            };
            let mut aliases = survey.image.symbols_in(&(start..start + 1)).iter();
            let symbol = aliases.find(|alias| alias.name == survey.functions.all[index].name);
            found.insert(index, patcher.wanted.len());
            patcher.wanted.extend(symbol.map(|symbol| Wanted {
                probe: request.probe,
                has_exit: request.has_exit,
                identity: identities[&symbol.index].clone(),
                size: end - start,
            }));
        }
        if let Some((placement, pool)) = survey.rehearse(&patcher.exits(&found), Fallback::Nothing)
        {
            let events = patcher.events(&found, &placement, |_| Some(pool))?;
            let changes = Changes::new(
                &survey.image,
                &survey.functions,
                &placement.layouts,
                &events,
                pool,
            );
            let needed = changes.pool.bytes.len() as u64;
            patcher.pool_bytes += (needed + needed / 128).next_multiple_of(4);
        }
        Ok(patcher)
    }

    /// Patches the traced link. `guards_calls` says whether the port can call traced functions.
    pub fn apply(&self, linked: &[u8], guards_calls: bool) -> Result<Outcome> {
        let survey =
            Survey::new(linked, &self.cpu)?.ok_or_else(|| Error::new(Doubt::Cpu.to_string()))?;
        let (image, functions) = (&survey.image, &survey.functions);
        let [pool, end] = [POOL, GENERAL].map(|name| Some(image.symbol(name)?.address));
        let home = pool.and_then(|pool| image.section_at(pool));
        let (Some(pool), Some(end), Some(home)) = (pool, end, home) else {
            return Err(Error::new("the link has dropped the room for patches")
                .help("let the linker script place `.text`, or use --via wrap"));
        };
        let (found, mut refused) = self.find_again(&survey, guards_calls);
        let room = [pool, end];
        let placement = Placement::new(
            image,
            functions,
            &self.exits(&found),
            (home, room),
            Fallback::Nothing,
        );
        let ours = image.elf.symbols().filter(|symbol| symbol.is_definition());
        let ours: HashMap<_, _> = ours
            .filter_map(|symbol| Some((symbol.name().ok()?, symbol.address())))
            .filter(|(name, _)| name.starts_with("__tld_"))
            .collect();
        let events = self.events(&found, &placement, |name| ours.get(name).copied())?;
        let changes = Changes::new(image, functions, &placement.layouts, &events, pool);
        let needed = changes.pool.bytes.len() as u64;
        if needed > end - pool {
            return Ok(Outcome::NeedsRoom(
                (needed + needed / 32).next_multiple_of(4) + SPARE_BYTES,
            ));
        }
        let mut bytes = linked.to_vec();
        write(&mut bytes, image, &changes)?;
        let check = Check {
            before: image,
            after: &Image::read(&bytes, &self.cpu)?,
            functions,
            layouts: &placement.layouts,
            changes: &changes,
        };
        check.run().map_err(|(index, why)| {
            fault(format!(
                "after patching `{}`, {why}",
                functions.all[index].name
            ))
        })?;
        let mut addresses = BTreeMap::new();
        for (index, &number) in &found {
            let probe = self.wanted[number].probe;
            match &placement.reach[index] {
                Reach::Whole => drop(addresses.insert(probe, functions.all[*index].parts[0].start)),
                Reach::Entry(doubt) | Reach::Nothing(doubt) => refused.push((probe, doubt.clone())),
            }
        }
        let symbols = changes.trampolines.iter().map(|(&index, range)| {
            let function = &functions.all[index];
            let mode = function.symbol_value - function.parts[0].start;
            (
                format!("{POOL}.{}", function.name),
                range.start | mode,
                range.end - range.start,
            )
        });
        Ok(Outcome::Patched(Box::new(Patched {
            symbols: symbols.collect(),
            cpu: self.cpu.clone(),
            changes,
            addresses,
            refused,
        })))
    }

    /// Which of `wanted` each function is, and the probes whose functions cannot be had.
    fn find_again(
        &self,
        survey: &Survey<'_>,
        guards_calls: bool,
    ) -> (BTreeMap<usize, usize>, Vec<(usize, Doubt)>) {
        let (image, identities) = (&survey.image, identities(&survey.image));
        let symbols = image.symbols.iter().filter(|symbol| symbol.is_function);
        let symbols: HashMap<_, _> = symbols
            .map(|symbol| (&identities[&symbol.index], symbol))
            .collect();
        // A guard covers the calls in the port's text, but not the mask's, nor the compiler's own.
        let is_ours = |name: &str| {
            name.trim_start_matches('_').starts_with("tld_") && !name.starts_with("tld_port_")
        };
        let follows = |caller: &str, callee: &str| {
            !(guards_calls && is_ours(caller))
                || callee.starts_with("__")
                || callee.starts_with("tld_")
        };
        let general = image.symbol(GENERAL).map_or(0, |symbol| symbol.address);
        let recorder = survey.functions.reached_from(general, follows);

        let (mut found, mut refused) = (BTreeMap::new(), Vec::new());
        for (number, wanted) in self.wanted.iter().enumerate() {
            // Relaxation changes sizes. Elsewhere, other code would have its arguments elsewhere.
            let relaxes = self.cpu.c_flags().relaxation.is_some();
            let symbol = symbols
                .get(&wanted.identity)
                .filter(|symbol| relaxes || symbol.size == wanted.size);
            match symbol.map_or(Err(Doubt::Changed), |symbol| survey.function(symbol.value)) {
                Ok(index) if recorder.contains(&index) => {
                    refused.push((wanted.probe, Doubt::PartOfRecorder))
                }
                Ok(index) if found.contains_key(&index) => {
                    refused.push((wanted.probe, Doubt::Changed))
                }
                Ok(index) => drop(found.insert(index, number)),
                Err(doubt) => refused.push((wanted.probe, doubt)),
            }
        }
        (found, refused)
    }

    fn exits(&self, found: &BTreeMap<usize, usize>) -> BTreeMap<usize, bool> {
        let found = found.iter();
        found
            .map(|(&index, &number)| (index, self.wanted[number].has_exit))
            .collect()
    }

    fn events(
        &self,
        found: &BTreeMap<usize, usize>,
        placement: &Placement,
        symbol: impl Fn(&str) -> Option<u64>,
    ) -> Result<BTreeMap<usize, Events>> {
        let needed = |name| symbol(name).ok_or_else(|| fault(format!("the link has no `{name}`")));
        let (general, gates) = (needed(GENERAL)?, needed(GATES)?);
        // The compiler's flags may rule a tuned routine out.
        let tuned =
            (0..self.recording.tuned.len()).map(|number| symbol(&format!("{TUNED}{number}")));
        let tuned: Vec<_> = tuned.collect();
        let event = |code: u16| {
            let route = self.recording.routes[&code];
            let routine = route.tuned.and_then(|number| tuned[number]);
            Event {
                number: route.number,
                general,
                tuned: routine.map(|routine| Tuned {
                    routine,
                    constants: 0,
                }),
            }
        };
        let patched = found
            .iter()
            .filter(|(index, _)| placement.reach[index] == Reach::Whole);
        let events = patched.map(|(&index, &number)| {
            let Wanted {
                probe, has_exit, ..
            } = self.wanted[number];
            let exits = has_exit.then(|| {
                let returning = event(record::exit(probe));
                let jumping = Event {
                    number: returning.number | Event::TAIL_CALL,
                    tuned: None,
                    ..returning
                };
                (returning, jumping)
            });
            let has_entry = self.recording.routes.contains_key(&record::entry(probe));
            let entry = has_entry.then(|| event(record::entry(probe)));
            let constants = [record::entry(probe).into(), (gates + probe as u64) as u32];
            (
                index,
                Events {
                    entry,
                    exits,
                    constants,
                },
            )
        });
        Ok(events.collect())
    }
}

/// Those of the function symbols, by their indices.
fn identities(image: &Image<'_>) -> HashMap<usize, Identity> {
    let mut symbols: Vec<&Symbol<'_>> = image
        .symbols
        .iter()
        .filter(|symbol| symbol.is_function)
        .collect();
    symbols.sort_by_key(|symbol| (symbol.name, symbol.file, symbol.index));
    let mut identities = HashMap::new();
    for namesakes in symbols.chunk_by(|one, other| one.name == other.name) {
        for of_file in namesakes.chunk_by(|one, other| one.file == other.file) {
            for (count, symbol) in of_file.iter().enumerate() {
                let among = (namesakes.len() > 1).then(|| (symbol.file.to_owned(), count));
                let name = symbol.name.to_owned();
                identities.insert(symbol.index, Identity { name, among });
            }
        }
    }
    identities
}
