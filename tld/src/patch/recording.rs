//! How each record is made from the registers: by a tuned routine, or by steps that C follows.
//!
//! Functions that take their arguments alike share both, so there is no code for each function.

use std::collections::BTreeMap;

use serde::Serialize;
use trace_buffer::format::record;
use trace_buffer::ring::inline_words;

use super::Request;
use crate::abi::{Piece, Source, Value};
use crate::arch::Cpu;
use crate::arch::patches::{Event, Patching, Saved, Word};
use crate::error::{Error, Result};
use crate::schema::{Field, Schema};
use crate::select::Point;

/// What the plan has decided of a patched function, besides its [`Request`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Probed {
    pub gate_starts_open: bool,
    /// It starts or stops recording.
    pub is_trigger: bool,
    pub is_scripted: bool,
    pub has_captures: bool,
    /// Its return captures from its arguments, which it keeps whether or not it is recorded.
    pub remembers: bool,
    /// It is given the address for its result, which it keeps likewise.
    pub returns_in_memory: bool,
}

/// What the templates are told.
#[derive(Default, Serialize)]
pub struct Recording {
    /// Each way to make a record.
    pub recipes: Vec<Recipe>,
    pub tuned: Vec<Tuned>,
    /// Where the general routine saves the stack pointer.
    pub stack_pointer: i32,
    /// Where it saves the address for a result, if any function needs that.
    pub result_address: Option<i32>,
    #[serde(skip)]
    pub(super) routes: BTreeMap<u16, Route>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Recipe {
    pub probed: Probed,
    /// The most words that are gathered on the stack.
    pub most_words: u32,
    pub steps: Vec<Step>,
}

/// `patch.c.j2` says what each kind does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Step {
    pub kind: &'static str,
    bytes: u32,
    number: i32,
}

/// A routine of its own for one way to make a record.
#[derive(Clone, PartialEq, Eq, Serialize)]
pub struct Tuned {
    is_exit: bool,
    gate_starts_open: bool,
    words: Vec<Word>,
}

#[derive(Clone, Copy)]
pub(super) struct Route {
    pub number: u32,
    /// An index into [`Recording::tuned`].
    pub tuned: Option<usize>,
}

impl Recording {
    /// `may_tune` says whether the port's fast path is written by hand.
    pub fn new(
        requests: &[Request],
        probed: impl Fn(usize) -> Probed,
        schema: &Schema,
        cpu: &Cpu,
        may_tune: bool,
    ) -> Result<Self> {
        let mut recording = Self::default();
        let Some(patching) = cpu.patching() else {
            return Ok(recording);
        };
        let most_words = inline_words(schema.pointer_size.into()) - record::HEADER_WORDS;
        let mut numbers = BTreeMap::new();
        for request in requests {
            let Some(probe) = schema.probes.get(request.probe) else {
                let codes = (record::entry(request.probe)..).zip(request.hooked);
                for (code, _) in codes.filter(|&(_, is_hooked)| is_hooked) {
                    let (number, tuned) = (code.into(), None);
                    recording.routes.insert(code, Route { number, tuned });
                }
                continue;
            };
            let probed = probed(request.probe);
            if let Some(saved) = request.result_address().and_then(|it| patching.saved(it)) {
                recording.result_address = Some(saved.offset);
            }
            let result = std::slice::from_ref(&request.result);
            let exit = (record::exit(request.probe), probe.ret.as_slice(), result);
            let entry = (
                record::entry(request.probe),
                &probe.args[..],
                &request.arguments[..],
            );
            for (code, fields, values) in [entry, exit]
                .into_iter()
                .take(1 + usize::from(request.has_exit))
            {
                let mut cook = Cook::new(&*patching, schema);
                let point = if record::is_exit(code) {
                    Point::Return
                } else {
                    Point::Entry
                };
                cook.text_words = probe.capture_words(point) as u32;
                cook.add_all(fields, values, probe.records_caller(point))
                    .ok_or_else(|| {
                        Error::new(format!("a patch cannot read a value of `{}`", probe.name)).help(
                            "this is a fault in tld: please report it, and --exclude the function",
                        )
                    })?;
                let is_hooked = request.hooked[usize::from(record::is_exit(code))];
                let is_plain = !(is_hooked
                    || probed.is_trigger
                    || probed.is_scripted
                    || probed.has_captures
                    || probed.returns_in_memory);
                let words = cook.words.take().filter(|words| {
                    is_plain && words.len() <= most_words && patching.tunes(words, may_tune)
                });
                let tuned = words.map(|words| {
                    recording.add_tuned(Tuned {
                        is_exit: record::is_exit(code),
                        gate_starts_open: probed.gate_starts_open,
                        words,
                    })
                });
                let floats = if cook.reads_floats { Event::FLOATS } else { 0 };
                let recipe = *numbers
                    .entry(cook.finish(probed))
                    .or_insert_with_key(|recipe| {
                        recording.recipes.push(recipe.clone());
                        recording.recipes.len() as u32 - 1
                    });
                let number = recipe
                    .checked_mul(1 << Event::RECIPE_SHIFT)
                    .ok_or_else(|| {
                        Error::new("the patched functions take their arguments in too many ways")
                            .help("trace fewer, with a narrower pattern or --exclude")
                    })?
                    | floats
                    | u32::from(code);
                recording.routes.insert(code, Route { number, tuned });
            }
        }
        let stack_pointer = patching.saved(patching.stack_pointer());
        recording.stack_pointer = stack_pointer.map_or(0, |saved| saved.offset);
        Ok(recording)
    }

    fn add_tuned(&mut self, tuned: Tuned) -> usize {
        self.tuned
            .iter()
            .position(|known| *known == tuned)
            .unwrap_or_else(|| {
                self.tuned.push(tuned);
                self.tuned.len() - 1
            })
    }
}

/// Makes one recipe.
struct Cook<'a> {
    patching: &'a dyn Patching,
    schema: &'a Schema,
    steps: Vec<Step>,
    /// The bytes that the steps so far store.
    length: u32,
    text_words: u32,
    reads_floats: bool,
    /// The same record, as long as it is made of whole words.
    words: Option<Vec<Word>>,
}

impl<'a> Cook<'a> {
    fn new(patching: &'a dyn Patching, schema: &'a Schema) -> Self {
        Self {
            patching,
            schema,
            steps: Vec::new(),
            length: 0,
            text_words: 0,
            reads_floats: false,
            words: Some(Vec::new()),
        }
    }

    fn finish(self, probed: Probed) -> Recipe {
        Recipe {
            probed,
            most_words: self.length / 4 + self.text_words,
            steps: self.steps,
        }
    }

    fn add_all(&mut self, fields: &[Field], values: &[Value], has_caller: bool) -> Option<()> {
        let mut texts = Vec::new();
        for (index, field) in fields
            .iter()
            .enumerate()
            .filter(|(_, field)| field.kept > 0)
        {
            if field.text > 0 {
                texts.push((field.text, self.length));
            }
            self.add_value(field, values.get(index).filter(|value| !value.is_empty())?)?;
        }
        if has_caller {
            self.add_caller()?;
        }
        let note_words = (self.schema.text_note_words()).filter(|_| self.text_words == 0);
        for (most, pointer) in texts {
            self.push(note_words.map_or("TEXT", |_| "NOTE"), most, pointer as i32);
            self.text_words += note_words.unwrap_or(1 + most.div_ceil(4));
            self.words = None;
        }
        Some(())
    }

    fn add_caller(&mut self) -> Option<()> {
        let offset = match self.patching.return_address() {
            Source::Register(register) => self.saved(register)?.offset,
            Source::Memory { base, offset } => self.follow(base).map(|()| offset)?,
            _ => return None,
        };
        self.push("CALLER", 4, offset);
        self.words = None;
        Some(())
    }

    fn add_value(&mut self, field: &Field, pieces: &[Piece]) -> Option<()> {
        let end = self.length + 4 * field.words() as u32;
        if self.schema.types[field.ty].is_widened() {
            // Readers look only at the word's low bytes, so the rest of a register can come along.
            match *pieces {
                [
                    Piece {
                        source: source @ Source::Register(_),
                        ..
                    },
                ] => {
                    return self.add_piece(source, 4, 4);
                }
                _ if self.schema.big_endian => self.add_zeros(4 - field.kept),
                _ => {}
            }
        }
        let mut left = field.kept;
        for piece in pieces {
            let kept = piece.bytes.min(left);
            self.add_piece(piece.source, piece.bytes, kept)?;
            left -= kept;
        }
        self.add_zeros(end - self.length);
        Some(())
    }

    /// The first `kept` of a piece's `bytes`.
    fn add_piece(&mut self, source: Source, bytes: u32, kept: u32) -> Option<()> {
        let is_whole_words = self.length.is_multiple_of(4) && kept.is_multiple_of(4);
        let words = self.words.take().filter(|_| is_whole_words);
        let mut add_words = |more: &mut dyn Iterator<Item = Word>| {
            self.words = words
                .clone()
                .map(|words| words.into_iter().chain(more).collect());
        };
        match source {
            _ if kept == 0 => add_words(&mut std::iter::empty()),
            Source::Register(register) => {
                if matches!(bytes, 4 | 8) {
                    add_words(&mut (0..kept / 4).map(|part| Word {
                        register,
                        offset: None,
                        part,
                    }));
                }
                let saved = self.saved(register)?;
                let unused = saved.bytes.checked_sub(bytes)?;
                let first = match saved.as_single.filter(|_| bytes == 4) {
                    Some(single) => single,
                    None if self.schema.big_endian => saved.offset + unused as i32,
                    None => saved.offset,
                };
                let is_aligned = is_whole_words && first % 4 == 0;
                self.push(if is_aligned { "WORDS" } else { "BYTES" }, kept, first);
            }
            Source::Memory { base, offset } => {
                let is_aligned = base == self.patching.stack_pointer() && offset % 4 == 0;
                if is_aligned {
                    let offsets = (offset..).step_by(4).take(kept as usize / 4);
                    add_words(&mut offsets.map(|offset| Word {
                        register: base,
                        offset: Some(offset),
                        part: 0,
                    }));
                }
                self.follow(base)?;
                self.push(
                    if is_aligned && is_whole_words {
                        "WORDS"
                    } else {
                        "BYTES"
                    },
                    kept,
                    offset,
                );
            }
            Source::Indirect { base, offset, then } => {
                self.follow(base)?;
                self.push("FOLLOW", 0, offset);
                self.push("BYTES", kept, then);
            }
            Source::Bit(register) => {
                self.add_piece(Source::Register(register), 1, kept)?;
                self.push("BIT", 0, 0);
            }
            Source::BehindEntry(_) => {
                self.push("RESULT", 0, 0);
                self.push("BYTES", kept, 0);
            }
            Source::Constant(number) => self.add_constant(number, bytes, kept)?,
            Source::Padding => self.add_zeros(kept),
        }
        Some(())
    }

    fn add_constant(&mut self, number: u64, bytes: u32, kept: u32) -> Option<()> {
        let mut in_memory = number.to_le_bytes().get(..bytes as usize)?.to_vec();
        if self.schema.big_endian {
            in_memory.reverse();
        }
        for part in in_memory[..kept as usize].chunks(4) {
            let mut word = [0; 4];
            word[..part.len()].copy_from_slice(part);
            let number = match self.schema.big_endian {
                true => i32::from_be_bytes(word),
                false => i32::from_le_bytes(word),
            };
            self.push("CONSTANT", part.len() as u32, number);
        }
        Some(())
    }

    fn add_zeros(&mut self, bytes: u32) {
        if bytes > 0 {
            self.words = None;
            self.push("ZEROS", bytes, 0);
        }
    }

    fn follow(&mut self, register: u16) -> Option<()> {
        let saved = self.saved(register)?;
        self.push("FOLLOW", 0, saved.offset);
        Some(())
    }

    fn saved(&mut self, register: u16) -> Option<Saved> {
        let saved = self.patching.saved(register)?;
        self.reads_floats |= saved.is_float;
        Some(saved)
    }

    fn push(&mut self, kind: &'static str, bytes: u32, number: i32) {
        self.length += if matches!(kind, "TEXT" | "NOTE") {
            0
        } else {
            bytes
        };
        self.steps.push(Step {
            kind,
            bytes,
            number,
        });
    }
}
