//! Reads the `RTEMS-TRACE` file that RTEMS's own `rtrace save` writes.
//!
//! After the label come a word that shows the byte order, the number of functions, their names,
//! their signatures (a count, then a size and a type name for the result and for each argument),
//! and the records: six words and the values, packed. Nothing has a checksum.

use std::collections::HashMap;

use trace_buffer::format::{VERSION, record};

use super::input::{Input, Window};
use super::item::{Context, Item, ItemKind, Jump, TaskState};
use super::validate::{MAX_ARGUMENTS, MAX_VALUE_BYTES};
use super::{Body, Trace, word};
use crate::error::{Error, Result};
use crate::schema::{
    Clock, DEFAULT_PROVIDER, Field, Mode, Probe, ProbeKind, Rings, Schema, Type, TypeId, TypeKind,
    Types,
};
use crate::select::{Level, Point};

const LABEL: &[u8] = b"RTEMS-TRACE\0";
const BYTE_ORDER_MARK: u32 = 0x1122_3344;
const MAX_NAME_BYTES: usize = 4096;
const READ_AHEAD_BYTES: usize = 64 << 10;

const RECORD_HEADER_BYTES: usize = 24;
const IN_INTERRUPT: u32 = 1 << 31;
const IS_EXIT: u32 = 1 << 30;

/// The signed types that signatures commonly name. The file itself gives only names and sizes.
const SIGNED_TYPES: &str = "signed short int long int8_t int16_t int32_t int64_t intptr_t \
                            intmax_t ptrdiff_t ssize_t off_t pid_t time_t";

pub fn recognises(input: &Input) -> Result<bool> {
    Ok(Window::new(input, 0).get(0, LABEL.len())? == LABEL)
}

pub fn open(input: Input) -> Result<Trace> {
    let mut tables = Tables {
        input: &input,
        window: Window::new(&input, READ_AHEAD_BYTES),
        offset: LABEL.len() as u64,
        big_endian: true,
        types: Vec::new(),
        type_ids: HashMap::new(),
    };
    let schema = tables.schema()?;
    let body = Body::Rtems(tables.offset);
    Ok(Trace::new(input, schema, body))
}

/// Reads what comes before the records.
struct Tables<'a> {
    input: &'a Input,
    window: Window<'a>,
    offset: u64,
    big_endian: bool,
    types: Vec<Type>,
    type_ids: HashMap<(String, u32), TypeId>,
}

impl Tables<'_> {
    fn schema(&mut self) -> Result<Schema> {
        let mark = self.number("byte order", u32::MAX)?;
        self.big_endian = mark == BYTE_ORDER_MARK;
        if !self.big_endian && mark.swap_bytes() != BYTE_ORDER_MARK {
            return Err(self.damaged("its byte order is unknown"));
        }
        let count = self.number("number of functions", record::MAX_PROBES as u32)?;
        let names: Vec<String> = (0..count).map(|_| self.name()).collect::<Result<_>>()?;
        let probes = names.into_iter().map(|name| self.probe(name));
        let probes = probes.collect::<Result<_>>()?;
        let is_pointer = |ty: &&Type| matches!(ty.kind, TypeKind::Pointer { .. });
        Ok(Schema {
            format: VERSION,
            identity: 0,
            call_sites: Default::default(),
            script: None,
            kernel: None,
            name: "RTEMS trace".into(),
            big_endian: self.big_endian,
            pointer_size: self
                .types
                .iter()
                .find(is_pointer)
                .map_or(4, |ty| ty.size as u8),
            clock: Clock {
                bits: 32,
                counts_down: false,
                longest_gap_ns: None,
                code_bits: 0,
            },
            rings: Rings {
                mode: Mode::Stop,
                cpus: 1,
                blocks: 0,
                block_words: 0,
                noinit: false,
            },
            types: Types(std::mem::take(&mut self.types)),
            probes,
        })
    }

    fn probe(&mut self, name: String) -> Result<Probe> {
        let count = self.number("number of arguments", MAX_ARGUMENTS as u32 + 1)?;
        let fields: Vec<Field> = (0..count).map(|_| self.field()).collect::<Result<_>>()?;
        let mut fields = fields.into_iter();
        let is_not_void = |field: &Field| field.kept > 0;
        Ok(Probe {
            kind: ProbeKind::Function,
            provider: DEFAULT_PROVIDER.into(),
            name,
            symbol: None,
            alias: None,
            level: Level::FUNCTION,
            ret: fields.next().filter(is_not_void),
            args: fields.filter(is_not_void).collect(),
            extras: Default::default(),
            variadic: false,
            definition: Default::default(),
        })
    }

    fn field(&mut self) -> Result<Field> {
        let size = self.number("size of a value", MAX_VALUE_BYTES)?;
        let key = (self.name()?, size);
        let ty = *self.type_ids.entry(key).or_insert_with_key(|(name, _)| {
            self.types.push(Type {
                name: name.clone(),
                size,
                kind: guess_kind(name, size),
            });
            TypeId(self.types.len() as u32 - 1)
        });
        Ok(Field {
            name: String::new(),
            ty,
            kept: size,
            unknown: false,
            text: 0,
        })
    }

    fn number(&mut self, what: &str, limit: u32) -> Result<u32> {
        let bytes = self.window.get(self.offset, 4)?;
        if bytes.len() < 4 {
            return Err(self.damaged("it ends before its first record"));
        }
        let number = word(bytes, 0, self.big_endian);
        if number > limit {
            return Err(self.damaged(&format!("the {what} is {number}, and the limit is {limit}")));
        }
        self.offset += 4;
        Ok(number)
    }

    fn name(&mut self) -> Result<String> {
        let bytes = self.window.get(self.offset, MAX_NAME_BYTES)?;
        let Some(length) = memchr::memchr(0, bytes) else {
            return Err(self.damaged("a name has no end"));
        };
        self.offset += length as u64 + 1;
        Ok(String::from_utf8_lossy(&bytes[..length]).into_owned())
    }

    fn damaged(&self, fault: &str) -> Error {
        let (name, offset) = (self.input.name(), self.offset);
        Error::new(format!(
            "`{name}` is cut or damaged at byte {offset}: {fault}"
        ))
        .help("save it again with `rtrace save`, and copy it as a binary file")
    }
}

fn guess_kind(name: &str, size: u32) -> TypeKind {
    let has = |wanted: &str| name.split_whitespace().any(|word| word == wanted);
    match size {
        2 | 4 | 8 if name.contains('*') => TypeKind::Pointer { text: false },
        4 | 8 if has("float") || has("double") => TypeKind::Float,
        1 if has("bool") || has("_Bool") => TypeKind::Bool,
        1 | 2 | 4 | 8 => TypeKind::Integer {
            signed: !has("unsigned") && SIGNED_TYPES.split_whitespace().any(has),
        },
        _ => TypeKind::Opaque,
    }
}

/// A record's code, its fields, and its length in the file.
type Shape<'t> = (u16, &'t [Field], usize);

/// A place among the records.
pub struct Cursor<'t> {
    trace: &'t Trace,
    window: Window<'t>,
    offset: u64,
    item: Item,
    /// The latest record's values, laid out as a `.tld` file has them.
    values: Vec<u8>,
}

impl<'t> Cursor<'t> {
    pub fn new(trace: &'t Trace, offset: u64) -> Self {
        Self {
            trace,
            window: Window::new(&trace.input, READ_AHEAD_BYTES),
            offset,
            item: Item::default(),
            values: Vec::new(),
        }
    }

    pub(super) fn item(&self) -> (&Item, &[u8]) {
        (&self.item, &self.values)
    }

    /// Moves to the next item. False at the end of the file.
    pub fn advance(&mut self) -> Result<bool> {
        let start = self.offset;
        let mut found = self.measure()?;
        while found.is_none() && self.offset < self.trace.size() {
            self.offset = (self.offset + 4).min(self.trace.size());
            found = self.measure()?;
        }
        let skipped = self.offset - start;
        if skipped > 0 {
            self.trace.note_malformed(start, skipped);
        }
        match found {
            None => return Ok(false),
            // How many records the damage took is not known, but no call may be paired across it.
            Some(_) if skipped > 0 => self.item.kind = ItemKind::Pause,
            Some((code, fields, length)) => self.read(code, fields, length),
        }
        Ok(true)
    }

    /// The record at the offset, if it is whole. Damage that has taken the next one's first word
    /// may well have begun inside this one, so then it does not count.
    fn measure(&mut self) -> Result<Option<Shape<'t>>> {
        let Some(shape @ (_, _, length)) = self.shape_at(self.offset)? else {
            return Ok(None);
        };
        let next = self.offset + length.next_multiple_of(4) as u64;
        let is_last = next + 4 > self.trace.size();
        let is_whole = (is_last || self.shape_at(next)?.is_some())
            && self.window.get(self.offset, length)?.len() == length;
        Ok(is_whole.then_some(shape))
    }

    /// What the word at `offset` begins, if it fits its function's signature.
    fn shape_at(&mut self, offset: u64) -> Result<Option<Shape<'t>>> {
        let schema = &self.trace.schema;
        let bytes = self.window.get(offset, 4)?;
        if bytes.len() < 4 {
            return Ok(None);
        }
        let header = word(bytes, 0, schema.big_endian);
        let index = usize::from(header as u16);
        let Some(probe) = schema.probes.get(index) else {
            return Ok(None);
        };
        let ends = [
            (Point::Entry, record::entry(index), 0),
            (Point::Return, record::exit(index), IS_EXIT),
        ];
        Ok(ends.into_iter().find_map(|(point, code, flag)| {
            let fields = probe.fields(point);
            let values: usize = fields.iter().map(|field| field.kept as usize).sum();
            let length = RECORD_HEADER_BYTES + values;
            // The writer lets a long record's length run over into the flags.
            let expected = flag | (length as u32) << 16 | index as u32;
            (header | IN_INTERRUPT == expected | IN_INTERRUPT).then_some((code, fields, length))
        }))
    }

    fn read(&mut self, code: u16, fields: &[Field], length: usize) {
        let schema = &self.trace.schema;
        let bytes = self.window.held(self.offset, length);
        self.offset += length.next_multiple_of(4) as u64;
        self.values.clear();
        let mut packed = &bytes[RECORD_HEADER_BYTES..];
        for field in fields {
            let value;
            (value, packed) = packed.split_at(field.kept as usize);
            if schema.big_endian && schema.types[field.ty].is_widened() {
                self.values.resize(self.values.len() + 4 - value.len(), 0);
            }
            self.values.extend_from_slice(value);
            self.values.resize(self.values.len().next_multiple_of(4), 0);
        }
        let word = |index| word(bytes, index, schema.big_endian);
        self.item = Item {
            time_ns: u64::from(word(4)) << 32 | u64::from(word(5)),
            stream: 0,
            context: Context {
                cpu: 0,
                irq: word(0) & IN_INTERRUPT != 0,
                task: word(1),
                life: 0,
                state: Some(TaskState {
                    priority: word(2) >> 8 & 0xFF,
                    real_priority: word(2) & 0xFF,
                    state: word(3),
                }),
            },
            kind: ItemKind::Record {
                code,
                tag: 0,
                length: self.values.len(),
                jump: Jump::None,
            },
        };
    }
}
