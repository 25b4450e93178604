//! Every function of an image, decoded, with the ways into it from outside.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use object::{Object, ObjectSection};

use super::flow::{Body, Outside};
use super::image::{Image, Symbol};
use super::patcher::POOL;
use super::{Doubt, unwinding};
use crate::arch::patches::{Decoded, Flow, Instruction, InstructionSet, Patching, Role};

/// No linker leaves a longer gap to align a function.
const LONGEST_GAP: u64 = 64;

pub struct Function<'a> {
    pub name: &'a str,
    pub symbol_value: u64,
    /// Its own symbol's range, and then those that the compiler has set aside as cold.
    pub parts: Vec<Range<u64>>,
    /// An index into [`Functions::sets`].
    pub set: usize,
    pub body: Result<Body, Doubt>,
}

pub struct Functions<'a> {
    pub sets: Vec<Box<dyn InstructionSet>>,
    /// In the order of their addresses.
    pub all: Vec<Function<'a>>,
    /// The end and the function of each part, by its start.
    parts: BTreeMap<u64, (u64, usize)>,
}

/// The code of one sized symbol.
struct Part<'s, 'a> {
    symbol: &'s Symbol<'a>,
    range: Range<u64>,
    set: Option<usize>,
    decoded: Result<Decoded, Doubt>,
}

impl<'a> Functions<'a> {
    pub fn read(image: &Image<'a>, patching: &dyn Patching) -> Self {
        let sets = patching.instruction_sets(&image.elf);
        let parts = decode_parts(image, &sets);
        let owners = owners(image, &parts);
        let mut functions = Self {
            sets,
            all: Vec::new(),
            parts: BTreeMap::new(),
        };
        let (mut code, mut indices) = (Vec::new(), HashMap::new());
        let (own, cold): (Vec<_>, Vec<_>) =
            (parts.into_iter().enumerate()).partition(|(index, _)| owners[*index] == *index);
        for (index, part) in own.into_iter().chain(cold) {
            let number = *indices.entry(owners[index]).or_insert(code.len());
            functions
                .parts
                .insert(part.range.start, (part.range.end, number));
            if number == code.len() {
                code.push(Ok(Decoded::default()));
                functions.all.push(Function {
                    name: part.symbol.name,
                    symbol_value: part.symbol.value,
                    parts: Vec::new(),
                    set: part.set.unwrap_or(0),
                    body: Err(Doubt::Cpu),
                });
            }
            functions.all[number].parts.push(part.range);
            code[number] = join(
                std::mem::replace(&mut code[number], Err(Doubt::Cpu)),
                part.decoded,
            );
        }
        let outside = functions.ways_in(image, patching, &code);
        for ((function, code), outside) in functions.all.iter_mut().zip(code).zip(outside) {
            function.body = code.and_then(|code| Body::new(image, &function.parts, code, outside));
        }
        functions
    }

    /// The function that starts at `address`.
    pub fn at(&self, address: u64) -> Result<usize, Doubt> {
        match self.parts.get(&address) {
            Some(&(_, index)) if self.all[index].parts[0].start == address => Ok(index),
            Some(&(_, index)) => Err(Doubt::PartOf(self.all[index].name.into())),
            None => Err(Doubt::NotAFunction),
        }
    }

    /// The innermost function that has `address`.
    pub fn containing(&self, address: u64) -> Option<usize> {
        let (_, &(end, index)) = self.parts.range(..=address).next_back()?;
        (address < end).then_some(index)
    }

    /// The function that has `address`, or whose padding has it.
    pub fn before(&self, address: u64) -> Option<usize> {
        let (_, &(_, index)) = self.parts.range(..=address).next_back()?;
        Some(index)
    }

    /// The functions that have code in `range`.
    pub fn within(&self, range: Range<u64>) -> impl Iterator<Item = usize> {
        let first = self.before(range.start);
        let rest = self.parts.range(range).map(|(_, &(_, index))| index);
        first.into_iter().chain(rest)
    }

    /// All that `root` leads to by the direct calls and jumps that `follows` accepts, given the
    /// names of both ends.
    pub fn reached_from(&self, root: u64, follows: impl Fn(&str, &str) -> bool) -> BTreeSet<usize> {
        let (mut reached, mut waiting) = (BTreeSet::new(), Vec::from_iter(self.containing(root)));
        while let Some(index) = waiting.pop() {
            let function = &self.all[index];
            if let (true, Ok(body)) = (reached.insert(index), &function.body) {
                let targets = body.instructions.iter().filter_map(target);
                let callees = targets.filter_map(|address| self.containing(address));
                waiting.extend(
                    callees.filter(|&callee| follows(function.name, self.all[callee].name)),
                );
            }
        }
        reached
    }

    fn ways_in(
        &self,
        image: &Image<'_>,
        patching: &dyn Patching,
        code: &[Result<Decoded, Doubt>],
    ) -> Vec<Outside> {
        let mut all: Vec<_> = code.iter().map(|_| Outside::default()).collect();
        let inside = |address: u64| {
            let index = self.containing(address)?;
            (self.all[index].parts[0].start != address).then_some(index)
        };
        for (index, (function, code)) in self.all.iter().zip(code).enumerate() {
            for instruction in code.iter().flat_map(|code| &code.instructions) {
                if let Flow::Jump(address) = instruction.flow
                    && self.containing(address).is_none()
                    && !function
                        .parts
                        .iter()
                        .any(|part| (part.start..=part.end).contains(&address))
                    && image
                        .symbols_in(&(address..address.saturating_add(1)))
                        .is_empty()
                    && image
                        .section_at(address)
                        .is_some_and(|other| !other.name.contains("plt"))
                {
                    all[index].stray_jump = Some(instruction.address);
                }
                if let Some(address) = target(instruction)
                    && let Some(other) = inside(address)
                    && other != index
                    && self.containing(instruction.address) != Some(other)
                {
                    all[other].entries.push(address);
                    all[other].shared_with = Some(function.name.into());
                }
            }
            for part in &function.parts {
                for symbol in image.symbols_in(&(part.start + 1..part.end)) {
                    all[index].labels.push(symbol.address);
                    if symbol.is_function || symbol.is_global {
                        all[index].shared_with = Some(symbol.name.into());
                        all[index].encloses |= symbol.is_function;
                    }
                    // A function within it is entered by its own symbol.
                    if symbol.is_function {
                        all[index].entries.push(symbol.address);
                    }
                }
            }
        }
        let pads = unwinding::landing_pads(image, patching);
        for (index, pad) in pads
            .known
            .iter()
            .filter_map(|&pad| Some((inside(pad)?, pad)))
        {
            all[index].entries.push(pad);
        }
        for index in pads
            .unknown_in
            .iter()
            .filter_map(|&start| self.containing(start))
        {
            all[index].has_unknown_entries = true;
        }
        for (index, site) in probe_sites(image).filter_map(|site| Some((inside(site)?, site))) {
            all[index].labels.push(site);
        }
        // One number in a function's range proves nothing, but two in a row are a table.
        let size = u64::from(image.cpu.pointer_size());
        for section in &image.sections {
            let mut previous = None;
            let first = section.address.next_multiple_of(size);
            for place in (first..section.range().end).step_by(size as usize) {
                let pointer = image
                    .pointer(place)
                    .map(|value| image.cpu.code_address(value));
                let current = pointer.and_then(|address| Some((inside(address)?, address)));
                if let (Some((index, one)), Some((other, two))) = (previous, current)
                    && index == other
                {
                    let outside: &mut Outside = &mut all[index];
                    outside.pointers.push([one, two]);
                }
                previous = current;
            }
        }
        all
    }
}

/// Where a direct call or jump leads.
pub fn target(instruction: &Instruction) -> Option<u64> {
    match instruction.flow {
        Flow::Jump(target) | Flow::Call(Some(target)) => Some(target),
        _ => None,
    }
}

/// Where other tracers may put a breakpoint for a USDT probe.
fn probe_sites<'i>(image: &'i Image<'_>) -> impl Iterator<Item = u64> + 'i {
    const OWNER: &[u8] = b"stapsdt\0";
    let notes = image.elf.section_by_name(".note.stapsdt");
    let notes = notes
        .and_then(|notes| notes.data().ok())
        .unwrap_or_default();
    let size = image.cpu.pointer_size() as usize;
    let owners = notes.windows(OWNER.len() + size).step_by(4);
    owners.filter_map(|note| Some(image.decode(note.strip_prefix(OWNER)?)))
}

fn decode_parts<'s, 'a>(
    image: &'s Image<'a>,
    sets: &[Box<dyn InstructionSet>],
) -> Vec<Part<'s, 'a>> {
    let namesakes = image
        .symbols
        .chunk_by(|one, other| one.address == other.address);
    let largest = namesakes.filter_map(|aliases| {
        let sized = aliases
            .iter()
            .filter(|alias| alias.is_function && alias.size > 0 && !alias.name.starts_with(POOL));
        sized.rev().max_by_key(|alias| alias.size)
    });
    let decode = |symbol: &'s Symbol<'a>| {
        let range = symbol.address..symbol.address.saturating_add(symbol.size);
        let set = sets.iter().position(|set| set.claims(symbol.value));
        let decoded = set
            .ok_or(Doubt::Cpu)
            .and_then(|set| decode(image, &*sets[set], &range));
        Part {
            symbol,
            range,
            set,
            decoded,
        }
    };
    largest.map(decode).collect()
}

/// The code in `range`, and the padding after it.
fn decode(
    image: &Image<'_>,
    set: &dyn InstructionSet,
    range: &Range<u64>,
) -> Result<Decoded, Doubt> {
    let text = image.text(range);
    if text.bytes.len() as u64 != range.end - range.start || image.is_overlaid(range.start) {
        return Err(Doubt::NotAFunction);
    }
    if image.is_relocated(range) {
        return Err(Doubt::Relocated);
    }
    let undecodable = |address: u64| Doubt::Undecodable(address - range.start);
    let mut decoded = set.decode(&text).map_err(undecodable)?;
    if decoded.is_fragment {
        return Err(Doubt::Fragment);
    }
    let section_end = image
        .section_at(range.start)
        .map_or(0, |section| section.range().end);
    let most = range.end..section_end.min(range.end + LONGEST_GAP);
    let next = image.symbols_in(&most).first();
    let gap = range.end..next.map_or(most.end, |symbol| symbol.address);
    if let Ok(filling) = set.decode(&image.text(&gap)) {
        let padding = filling.instructions.into_iter();
        (decoded.instructions).extend(padding.take_while(|filler| filler.role == Role::Padding));
    }
    Ok(decoded)
}

fn join(all: Result<Decoded, Doubt>, part: Result<Decoded, Doubt>) -> Result<Decoded, Doubt> {
    let (mut all, part) = (all?, part?);
    all.instructions.extend(part.instructions);
    all.cases.extend(part.cases);
    all.tables.extend(part.tables);
    all.mentions.extend(part.mentions);
    Ok(all)
}

/// For each part, the one that starts its function. GCC names what it sets aside `NAME.cold`.
/// Where that misleads, a function is merely seen to leave by a jump, or to share its code.
fn owners(image: &Image<'_>, parts: &[Part<'_, '_>]) -> Vec<usize> {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for (index, part) in parts.iter().enumerate() {
        let start = part.range.start;
        for alias in image.symbols_in(&(start..start + 1)) {
            by_name.entry(alias.name).or_default().push(index);
        }
    }
    let jumps_into = |from: &Part<'_, '_>, to: &Part<'_, '_>| {
        let mut instructions = from.decoded.iter().flat_map(|code| &code.instructions);
        instructions
            .any(|each| matches!(each.flow, Flow::Jump(target) if to.range.contains(&target)))
    };
    let is_called = |cold: &Part<'_, '_>, by: &Part<'_, '_>| {
        let mut instructions = by.decoded.iter().flat_map(|code| &code.instructions);
        instructions.any(|each| each.flow == Flow::Call(Some(cold.range.start)))
    };
    let owner = |cold: &Part<'_, '_>| {
        let (name, _) = cold.symbol.name.split_once(".cold")?;
        let mut namesakes = by_name.get(name)?.iter().copied();
        let is_in_file =
            |index: &usize| [cold.symbol.file, ""].contains(&parts[*index].symbol.file);
        let jumper = namesakes
            .clone()
            .find(|&index| jumps_into(&parts[index], cold));
        // LLVM's are functions of their own.
        let found = jumper.or_else(|| namesakes.find(is_in_file))?;
        (!is_called(cold, &parts[found]) && !parts[found].symbol.name.contains(".cold"))
            .then_some(found)
    };
    let indexed = parts.iter().enumerate();
    indexed
        .map(|(index, part)| owner(part).unwrap_or(index))
        .collect()
}
