//! Writes small trace files for tests, straight from the format's description.
//!
//! ```ignore
//! let mut builder = Builder::new();
//! let f = builder.function("f", &[("a", INT), ("b", INT)], Some(INT));
//! builder.at(100).task(7).entry(f, &[1, -2]).at(220).exit(f, &[-1]);
//! let trace = builder.open();
//! ```

use std::collections::BTreeMap;

use trace_buffer::format::{self, chunk, frame, name, record};

use super::input::Input;
use super::{Context, Trace};
use crate::error::Result;
use crate::schema::{
    Address, Clock, DEFAULT_PROVIDER, Field, Mode, Probe, ProbeKind, Rings, Schema, Type, TypeId,
    TypeKind, Types,
};
use crate::select::{Level, Point};

pub const INT: TypeId = TypeId(0);
pub const UNSIGNED: TypeId = TypeId(1);
pub const LONG_LONG: TypeId = TypeId(2);
pub const POINTER: TypeId = TypeId(3);
pub const STRING: TypeId = TypeId(4);

/// A trace in the making. Times are ticks, which are nanoseconds unless `rate` is changed.
pub struct Builder {
    pub schema: Schema,
    pub rate: u64,
    /// The context of the records that follow. Its CPU is also their stream.
    pub context: Context,
    pub tag: u16,
    /// What the end frame says.
    pub ending: String,
    pub read_only: Vec<(u64, Vec<u8>)>,
    ticks: u64,
    streams: BTreeMap<u16, Stream>,
    blocks: Vec<Vec<u8>>,
}

#[derive(Default)]
struct Stream {
    /// The open block, from its stream number on.
    block: Vec<u8>,
    context: Option<Context>,
    ticks: u64,
    blocks: u32,
    made: u64,
    /// Loss that no marker has told yet.
    lost: u32,
}

impl Builder {
    /// A little-endian board with 32-bit pointers.
    pub fn new() -> Self {
        let ty = |name: &str, size, kind| Type {
            name: name.into(),
            size,
            kind,
        };
        let schema = Schema {
            format: format::VERSION,
            identity: 0x1D_2026,
            name: "test".into(),
            big_endian: false,
            pointer_size: 4,
            clock: Clock {
                bits: 32,
                counts_down: false,
                longest_gap_ns: None,
                code_bits: 0,
            },
            rings: Rings {
                mode: Mode::Stream,
                cpus: 1,
                blocks: 4,
                block_words: 64,
                noinit: false,
            },
            types: Types(vec![
                ty("int", 4, TypeKind::Integer { signed: true }),
                ty("unsigned int", 4, TypeKind::Integer { signed: false }),
                ty("long long", 8, TypeKind::Integer { signed: true }),
                ty("void*", 4, TypeKind::Pointer { text: false }),
                ty("const char*", 4, TypeKind::Pointer { text: true }),
            ]),
            probes: Vec::new(),
            call_sites: Default::default(),
            script: None,
            kernel: None,
        };
        Self {
            schema,
            rate: 1_000_000_000,
            context: Context::default(),
            tag: 0,
            ending: String::new(),
            read_only: Vec::new(),
            ticks: 0,
            streams: BTreeMap::new(),
            blocks: Vec::new(),
        }
    }

    pub fn add_type(&mut self, name: &str, size: u32, kind: TypeKind) -> TypeId {
        let name = name.into();
        self.schema.types.0.push(Type { name, size, kind });
        TypeId(self.schema.types.0.len() as u32 - 1)
    }

    /// Declares a function, and returns its index among the probes.
    pub fn function(&mut self, name: &str, args: &[(&str, TypeId)], ret: Option<TypeId>) -> usize {
        let field = |(name, ty): (&str, TypeId)| Field {
            name: name.into(),
            ty,
            kept: self.schema.types[ty].size,
            text: 0,
            unknown: false,
        };
        let probe = Probe {
            kind: ProbeKind::Function,
            provider: DEFAULT_PROVIDER.into(),
            name: name.into(),
            symbol: None,
            alias: None,
            level: Level::FUNCTION,
            args: args.iter().copied().map(field).collect(),
            extras: Default::default(),
            variadic: false,
            definition: Default::default(),
            ret: ret.map(|ty| field(("", ty))),
        };
        self.schema.probes.push(probe);
        self.schema.probes.len() - 1
    }

    pub fn static_probe(&mut self, provider: &str, name: &str, args: &[(&str, TypeId)]) -> usize {
        let index = self.function(name, args, None);
        self.schema.probes[index].kind = ProbeKind::Static;
        self.schema.probes[index].provider = provider.into();
        index
    }

    pub fn at(&mut self, ticks: u64) -> &mut Self {
        self.ticks = ticks;
        self
    }

    pub fn task(&mut self, task: u32) -> &mut Self {
        self.context.task = task;
        self
    }

    pub fn cpu(&mut self, cpu: u16) -> &mut Self {
        self.context.cpu = cpu;
        self
    }

    pub fn irq(&mut self, irq: bool) -> &mut Self {
        self.context.irq = irq;
        self
    }

    pub fn tag(&mut self, tag: u16) -> &mut Self {
        self.tag = tag;
        self
    }

    /// An entry or a static probe whose values are all scalars. Give a float as its bits.
    pub fn entry(&mut self, probe: usize, values: &[i64]) -> &mut Self {
        let values = self.scalars(probe, Point::Entry, values);
        self.record(record::entry(probe), &values)
    }

    pub fn exit(&mut self, probe: usize, values: &[i64]) -> &mut Self {
        let values = self.scalars(probe, Point::Return, values);
        self.record(record::exit(probe), &values)
    }

    /// Gives a function an address, as if it were patched.
    pub fn patch(&mut self, probe: usize, address: u32) -> &mut Self {
        let definition = &mut self.schema.probes[probe].definition;
        (definition.patched, definition.address) = (true, Some(Address(address)));
        self
    }

    pub fn tail_call(&mut self, probe: usize, target: u32) -> &mut Self {
        self.record(record::TAIL_CALL, &self.words(&[probe as u32, target]))
    }

    /// The bytes that scalars take in a record.
    pub fn scalars(&self, probe: usize, point: Point, values: &[i64]) -> Vec<u8> {
        let fields = self.schema.probes[probe].fields(point);
        assert_eq!(fields.len(), values.len());
        let bytes = |(field, &value): (&Field, &i64)| {
            let mut bytes = i128::from(value).to_le_bytes()[..field.words() * 4].to_vec();
            if self.schema.big_endian {
                bytes.reverse();
            }
            bytes
        };
        fields.iter().zip(values).flat_map(bytes).collect()
    }

    /// The bytes that a captured string takes in a record, after all the values.
    pub fn text(&self, text: &[u8], flags: u32) -> Vec<u8> {
        padded([&self.words(&[text.len() as u32 | flags]), text].concat())
    }

    /// A record with any bytes after its header.
    pub fn record(&mut self, code: u16, values: &[u8]) -> &mut Self {
        let header = self.words(&[u32::from(self.tag) << 16 | u32::from(code), self.raw()]);
        self.item(&padded([&header, values].concat()));
        self.stream().made += 1;
        self
    }

    /// `record::PAUSE` or `record::RESET`.
    pub fn marker(&mut self, code: u16) -> &mut Self {
        self.item(&self.words(&[code.into()]));
        self
    }

    /// A name marker. `kind` is from `format::name`.
    pub fn name(&mut self, id: u32, kind: u32, text: &str) -> &mut Self {
        self.name_with(id, kind << name::KIND_SHIFT, text)
    }

    /// Says that a task has just been made.
    pub fn new_task(&mut self, id: u32, text: &str) -> &mut Self {
        self.name_with(id, name::TASK << name::KIND_SHIFT | name::IS_NEW, text)
    }

    fn name_with(&mut self, id: u32, bits: u32, text: &str) -> &mut Self {
        let first = u32::from(record::NAME) | bits | (text.len() as u32) << name::LENGTH_SHIFT;
        self.item(&padded(
            [&self.words(&[first, id]), text.as_bytes()].concat(),
        ));
        self
    }

    pub fn lost(&mut self, count: u32) -> &mut Self {
        self.stream().lost += count;
        self
    }

    pub fn open(&mut self) -> Trace {
        self.try_open().unwrap()
    }

    pub fn try_open(&mut self) -> Result<Trace> {
        Trace::read(Input::from_bytes(self.bytes()))
    }

    pub fn bytes(&mut self) -> Vec<u8> {
        self.parts().concat()
    }

    /// The file header, then each frame: the schema and constants come first and again last.
    pub fn parts(&mut self) -> Vec<Vec<u8>> {
        let mut tails = Vec::new();
        for cpu in self.streams.keys().copied().collect::<Vec<_>>() {
            self.cpu(cpu).end_block();
            let stream = &self.streams[&cpu];
            let [low, high] = halves(stream.made + u64::from(stream.lost));
            let words = [cpu.into(), stream.blocks, low, high, stream.lost, 0];
            tails.push(self.frame(frame::TAIL, &self.words(&words)));
        }
        let json = serde_json::to_vec(&self.schema).unwrap();
        let mut constants = self.chunks(frame::SCHEMA, 0, &json);
        for (address, bytes) in &self.read_only {
            constants.extend(self.chunks(frame::READ_ONLY, *address, bytes));
        }
        let header = format::file_header(self.schema.big_endian, self.schema.pointer_size);
        let end = self.chunks(frame::END, 0, self.ending.as_bytes());
        [
            vec![header.to_vec()],
            constants.clone(),
            self.blocks.clone(),
            tails,
            constants,
            end,
        ]
        .concat()
    }

    /// A finished frame with `body` after its header.
    pub fn frame(&self, kind: u8, body: &[u8]) -> Vec<u8> {
        let shape = frame::shape(kind, frame::HEADER_WORDS + body.len() / 4);
        let checked = [&self.words(&[shape, self.schema.identity]), body].concat();
        [
            self.words(&[frame::MAGIC, crc32c::crc32c(&checked)]),
            checked,
        ]
        .concat()
    }

    /// The frames that carry `whole`.
    pub fn chunks(&self, kind: u8, position: u64, whole: &[u8]) -> Vec<Vec<u8>> {
        let total = if kind == frame::READ_ONLY {
            0
        } else {
            whole.len()
        };
        let frame = |start: usize| {
            let bytes = &whole[start..whole.len().min(start + chunk::MAX_BYTES)];
            let [low, high] = halves(position + start as u64);
            let header = self.words(&[low, high, bytes.len() as u32, total as u32]);
            self.frame(kind, &padded([&header, bytes].concat()))
        };
        (0..whole.len().max(1))
            .step_by(chunk::MAX_BYTES)
            .map(frame)
            .collect()
    }

    pub fn words(&self, words: &[u32]) -> Vec<u8> {
        let order = if self.schema.big_endian {
            u32::to_be_bytes
        } else {
            u32::to_le_bytes
        };
        words.iter().copied().flat_map(order).collect()
    }

    /// Closes the current stream's block, so that its next item starts another.
    pub fn end_block(&mut self) -> &mut Self {
        let block = std::mem::take(&mut self.stream().block);
        if !block.is_empty() {
            self.blocks.push(self.frame(frame::BLOCK, &block));
        }
        self
    }

    fn stream(&mut self) -> &mut Stream {
        self.streams.entry(self.context.cpu).or_default()
    }

    fn raw(&self) -> u32 {
        let count = self.ticks as u32;
        if self.schema.clock.counts_down {
            count.wrapping_neg()
        } else {
            count
        }
    }

    fn item(&mut self, bytes: &[u8]) {
        if self.stream().block.len() + bytes.len() > self.schema.rings.block_words as usize * 4 {
            self.end_block();
        }
        let (context, ticks, raw) = (self.context, self.ticks, self.raw());
        let ([ticks_low, ticks_high], [rate_low, rate_high]) = (halves(ticks), halves(self.rate));
        let bits = self.schema.clock.bits;
        let stream = self.stream();
        let mut words = Vec::new();
        let is_new = stream.block.is_empty();
        let lost = std::mem::take(&mut stream.lost);
        stream.made += u64::from(lost);
        if is_new {
            words.extend([context.cpu.into(), stream.blocks]);
            words.extend(halves(stream.made));
            stream.blocks += 1;
            stream.context = None;
        } else if lost > 0 {
            words.extend([record::LOST.into(), lost]);
        }
        if is_new || ticks.wrapping_sub(stream.ticks) >> bits != 0 {
            words.extend([
                record::TIME.into(),
                raw,
                ticks_low,
                ticks_high,
                rate_low,
                rate_high,
            ]);
        }
        stream.ticks = ticks;
        if stream.context.replace(context) != Some(context) {
            let irq = if context.irq { record::IN_INTERRUPT } else { 0 };
            let code = context
                .state
                .map_or(record::CONTEXT, |_| record::TASK_CONTEXT);
            words.extend([
                u32::from(context.cpu | irq) << 16 | u32::from(code),
                context.task,
            ]);
            let state = context.state.iter();
            words.extend(state.flat_map(|task| [task.priority, task.real_priority, task.state]));
        }
        let markers = self.words(&words);
        self.stream().block.extend(markers.iter().chain(bytes));
    }
}

fn halves(number: u64) -> [u32; 2] {
    [number as u32, (number >> 32) as u32]
}

fn padded(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}
