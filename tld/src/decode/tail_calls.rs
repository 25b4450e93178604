//! Turns the records of tail calls into exits.
//!
//! If the next record of its lane is the entry of the jump's target, the caller gets its exit and
//! its result when that call returns. Otherwise it gets its exit at the jump. Items are held back
//! until that is known, so that time never goes back.

use std::collections::{HashMap, VecDeque};

use trace_buffer::format::record;

use super::captures::{Captures, take};
use super::item::{Item, ItemKind, Jump};
use super::joins::Hosts;
use super::{Lane, word};
use crate::schema::{Field, ProbeKind, Schema, Type, TypeKind};
use crate::select::Point;

/// How much is held back for a lane that has been interrupted between a jump and its target.
const MAX_HELD_ITEMS: usize = 1 << 16;
const MAX_HELD_BYTES: usize = 8 << 20;

/// The most calls that wait for one result, and in all. Any other gets its exit at its jump.
pub const MAX_CHAIN: usize = 1024;
const MAX_WAITING: usize = 1 << 16;

/// A call, as far as its exit names it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Frame {
    pub probe: usize,
    pub tag: u16,
}

/// The calls that end when another does, the outermost first.
pub(super) type Chain = Vec<Frame>;

#[derive(Default)]
struct Held {
    item: Item,
    values: Vec<u8>,
    /// The probe at the target of this jump, until its lane shows whether that is being recorded.
    target: Option<usize>,
    /// The calls that end with this exit, or at this jump.
    ending: Chain,
    /// It is not handed on itself, but only stands for `ending`.
    is_hidden: bool,
}

pub(super) struct TailCalls<'t> {
    schema: &'t Schema,
    by_address: HashMap<u32, usize>,
    held: VecDeque<Held>,
    held_bytes: usize,
    /// How many items have left `held`.
    released: u64,
    /// For each lane whose latest record is a jump, the number of that item.
    undecided: HashMap<Lane, u64>,
    /// By open call: its stream, and a chain for each call of that probe and tag, the innermost last.
    waiting: HashMap<(Lane, Frame), (u32, Vec<Chain>)>,
    waiting_calls: usize,
    hosts: Hosts,
    /// By probe, whether it has ever been awaited. It spares most records a look at `waiting`.
    is_awaited: Vec<bool>,
    /// What is being handed on: `current`, and then the exits that it stands for.
    current: Held,
    made_exit: Option<(Item, Vec<u8>)>,
}

impl<'t> TailCalls<'t> {
    pub fn new(schema: &'t Schema) -> Self {
        let probes = schema.probes.iter().enumerate();
        let returning = probes.filter(|(_, probe)| probe.kind == ProbeKind::Function);
        let addresses = returning.filter_map(|(index, probe)| {
            let address = probe.definition.address?.0 & !1;
            (address != 0).then_some((address, index))
        });
        Self {
            schema,
            by_address: addresses.collect(),
            held: VecDeque::new(),
            held_bytes: 0,
            released: 0,
            undecided: HashMap::new(),
            waiting: HashMap::new(),
            waiting_calls: 0,
            hosts: Hosts::default(),
            is_awaited: (schema.probes.iter().map(|probe| probe.definition.may_loop)).collect(),
            current: Held::default(),
            made_exit: None,
        }
    }

    /// Gets every item, once [`Self::pop`] has no more. False if the caller may use it as it is.
    #[inline]
    pub fn take(&mut self, item: &Item, values: &[u8]) -> bool {
        let is_plain = match item.kind {
            ItemKind::Record { code, .. } => {
                code != record::TAIL_CALL && !self.is_awaited[record::probe(code)]
            }
            _ => self.waiting.is_empty() && self.hosts.is_empty(),
        };
        if is_plain && self.held.is_empty() {
            return false;
        }
        self.hold(*item, values);
        true
    }

    /// Moves [`Self::item`] on. False if the next one depends on what comes.
    #[inline]
    pub fn pop(&mut self) -> bool {
        (!self.held.is_empty() || !self.current.ending.is_empty()) && self.release()
    }

    pub fn item(&self) -> (&Item, &[u8]) {
        match &self.made_exit {
            Some((item, values)) => (item, values),
            None => (&self.current.item, &self.current.values),
        }
    }

    /// Stops waiting for the targets of jumps, as at the end of a trace. True if any was awaited.
    pub fn give_up(&mut self) -> bool {
        let has_any = !self.undecided.is_empty();
        for (_, number) in self.undecided.drain() {
            self.held[(number - self.released) as usize].target = None;
        }
        has_any
    }

    fn hold(&mut self, item: Item, values: &[u8]) {
        let mut held = Held {
            item,
            values: values.into(),
            ..Held::default()
        };
        let lane = Lane::of(&item.context);
        match &mut held.item.kind {
            &mut ItemKind::Record {
                code: record::TAIL_CALL,
                tag,
                ..
            } => {
                self.decide(lane, None);
                let word = |index| word(values, index, self.schema.big_endian);
                let (probe, target) = (word(0) as usize, word(1) & !1);
                held.ending = self.callers_of(lane, Frame { probe, tag });
                held.ending.push(Frame { probe, tag });
                held.is_hidden = true;
                if target == record::JOINS {
                    held.ending = self.hosts.join(lane, held.ending);
                }
                held.target = self.by_address.get(&target).copied();
                if held.target.is_some() {
                    let number = self.released + self.held.len() as u64;
                    self.undecided.insert(lane, number);
                }
            }
            ItemKind::Record {
                code, tag, jump, ..
            } => {
                let (probe, tag) = (record::probe(*code), *tag);
                let may_loop = self.schema.probes[probe].definition.may_loop;
                if record::is_exit(*code) {
                    self.decide(lane, None);
                    let ending = if may_loop {
                        self.hosts.leave(lane, Frame { probe, tag })
                    } else {
                        Chain::new()
                    };
                    if !ending.is_empty() {
                        self.held_bytes += values.len();
                        self.held.push_back(Held {
                            item,
                            values: values.into(),
                            target: None,
                            ending,
                            is_hidden: true,
                        });
                    }
                    held.ending = self.callers_of(lane, Frame { probe, tag });
                } else {
                    let callers = self.decide(lane, Some(probe));
                    let follows = may_loop && self.hosts.enter(lane, Frame { probe, tag });
                    if follows || !callers.is_empty() {
                        *jump = Jump::Entered;
                    }
                    self.enter(lane, Frame { probe, tag }, item.stream, callers);
                }
            }
            kind => self.break_off(item.stream, matches!(kind, ItemKind::Reset)),
        }
        self.held_bytes += values.len();
        self.held.push_back(held);
        if self.held.len() > MAX_HELD_ITEMS || self.held_bytes > MAX_HELD_BYTES {
            self.give_up();
        }
    }

    /// Settles the lane's jump by its next record. Returns the calls that wait for `entered`.
    fn decide(&mut self, lane: Lane, entered: Option<usize>) -> Chain {
        let Some(number) = self.undecided.remove(&lane) else {
            return Chain::new();
        };
        let jump = &mut self.held[(number - self.released) as usize];
        if jump.target.take() != entered {
            return Chain::new();
        }
        let room = MAX_CHAIN.min(MAX_WAITING.saturating_sub(self.waiting_calls));
        let beyond = jump.ending.split_off(room.min(jump.ending.len()));
        std::mem::replace(&mut jump.ending, beyond)
    }

    fn enter(&mut self, lane: Lane, call: Frame, stream: u32, callers: Chain) {
        // With a tag, an earlier call in this frame was left by a `longjmp`. Without, it recurses.
        if call.tag != 0 {
            self.callers_of(lane, call);
        }
        let has_outer_chain = self.waiting.contains_key(&(lane, call));
        if !callers.is_empty() || has_outer_chain && self.waiting_calls < 2 * MAX_WAITING {
            self.is_awaited[call.probe] = true;
            self.waiting_calls += callers.len() + 1;
            let (_, chains) = self
                .waiting
                .entry((lane, call))
                .or_insert((stream, Vec::new()));
            chains.push(callers);
        } else if has_outer_chain {
            self.break_off(stream, true);
        }
    }

    /// Takes the calls that wait for `call`.
    fn callers_of(&mut self, lane: Lane, call: Frame) -> Chain {
        let Some((_, chains)) = self.waiting.get_mut(&(lane, call)) else {
            return Chain::new();
        };
        let callers = chains.pop().unwrap_or_default();
        if chains.is_empty() {
            self.waiting.remove(&(lane, call));
        }
        self.waiting_calls -= callers.len() + 1;
        callers
    }

    /// After a gap, a record may belong to another call. On a board, tasks move between streams.
    fn break_off(&mut self, stream: u32, everywhere: bool) {
        let is_affected = |own| everywhere || self.schema.rings.cpus > 0 || own == stream;
        self.hosts = Hosts::default();
        self.undecided.retain(|_, number| {
            let jump = &mut self.held[(*number - self.released) as usize];
            jump.target.take_if(|_| is_affected(jump.item.stream));
            jump.target.is_some()
        });
        self.waiting.retain(|_, (own, chains)| {
            if is_affected(*own) {
                self.waiting_calls -= chains.iter().map(|chain| chain.len() + 1).sum::<usize>();
            }
            !is_affected(*own)
        });
    }

    fn release(&mut self) -> bool {
        loop {
            if let Some(call) = self.current.ending.pop() {
                self.made_exit = Some(self.exit_of(call));
                return true;
            }
            let Some(next) = self.held.pop_front_if(|held| held.target.is_none()) else {
                return false;
            };
            self.released += 1;
            self.held_bytes -= next.values.len();
            (self.current, self.made_exit) = (next, None);
            if !self.current.is_hidden {
                return true;
            }
        }
    }

    /// The exit of a `call` that ends with the current item.
    fn exit_of(&self, call: Frame) -> (Item, Vec<u8>) {
        let Self {
            schema, current, ..
        } = self;
        let result = |probe: usize| schema.probes[probe].ret.as_ref();
        let callee = code_of(&current.item).filter(|&code| code != record::TAIL_CALL);
        let given = callee.and_then(|code| result(record::probe(code)));
        let (own, mut values) = (result(call.probe), Vec::new());
        let shared = own.zip(given).filter(|(own, given)| {
            !given.unknown
                && own.kept == given.kept
                && is_returned_alike(&schema.types[own.ty], &schema.types[given.ty])
        });
        let null = match schema.big_endian {
            true => record::TEXT_NULL.to_be_bytes(),
            false => record::TEXT_NULL.to_le_bytes(),
        };
        let has_text = |field: &Field| field.text > 0;
        if let Some(own) = own {
            let room = own.words() * 4;
            match shared {
                Some((_, given)) if has_text(own) && has_text(given) => {
                    let mut text = &current.values[room..];
                    values.extend(&current.values[..room]);
                    values.extend(take(&mut text, schema.big_endian));
                }
                Some(_) => values.extend(&current.values[..room]),
                None => values.resize(room, 0),
            }
            if has_text(own) && values.len() == room {
                values.extend(null);
            }
        }
        // What was behind a pointer at the return is known only for the same string in the same result.
        let theirs = callee.filter(|_| shared.is_some()).map(|code| {
            Captures::new(
                &schema.probes[record::probe(code)],
                Point::Return,
                &current.values,
                schema.big_endian,
            )
        });
        for capture in schema.probes[call.probe].captures(Point::Return) {
            let mut all = theirs.unwrap_or_default().raw(schema.big_endian);
            let same = all.find(|(other, _)| *other == capture && !capture.form.is_shown());
            values.extend(same.map_or(&null[..], |(_, raw)| raw));
        }
        let kind = ItemKind::Record {
            code: record::exit(call.probe),
            tag: call.tag,
            length: values.len(),
            jump: match (callee, shared) {
                (None, _) if word(&current.values, 1, schema.big_endian) != record::RESULT_LOST => {
                    Jump::Left
                }
                (_, None) if own.is_some() => Jump::ResultLost,
                _ => Jump::None,
            },
        };
        let item = Item {
            kind,
            ..current.item
        };
        (item, values)
    }
}

fn code_of(item: &Item) -> Option<u16> {
    match item.kind {
        ItemKind::Record { code, .. } => Some(code),
        _ => None,
    }
}

/// Whether results of the two types lie in the same place, on every CPU.
fn is_returned_alike(one: &Type, other: &Type) -> bool {
    use TypeKind::{Bool, Enum, Integer, Pointer};
    let is_integral = |ty: &Type| {
        matches!(
            ty.kind,
            Bool | Integer { .. } | Enum { .. } | Pointer { .. }
        )
    };
    one.size == other.size && (one.kind == other.kind || is_integral(one) && is_integral(other))
}
