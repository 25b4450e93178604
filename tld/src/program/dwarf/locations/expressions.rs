//! What a parameter's DWARF location claims of where its bytes were at the function's entry.

use std::cell::OnceCell;

use gimli::{AttributeValue, Expression, Operation as Op, RawLocListEntry};

use super::machine::{Base, Byte, Content, Machine, Origin, WIDEST, Word};
use super::prologue::{Body, Run};
use crate::arch::{Operation, Register};
use crate::program::dwarf::entries::{Die, Slice};

/// A list's later entries are of values that the function has changed or moved.
const MOST_ENTRIES: usize = 12;

#[derive(Clone, Debug, Default)]
pub struct Claim {
    /// In the order of memory. `None` is a byte of which DWARF says nothing.
    pub bytes: Vec<Option<Byte>>,
    /// The given registers from which it is computed.
    pub sources: Vec<Register>,
    /// Some of it comes from a later instruction, or from the prologue's run.
    pub is_traced_back: bool,
    /// All of it is said to lie at one address among the caller's arguments on the stack.
    pub is_whole_on_stack: bool,
}

impl Claim {
    /// One that says nothing.
    pub fn of_size(size: usize) -> Self {
        Self {
            bytes: vec![None; size],
            ..Self::default()
        }
    }
}

/// When a location holds.
#[derive(Clone, Copy)]
enum Moment<'r, 'a> {
    Entry,
    Later(&'r Run<'a>),
    /// In all of the function after its prologue.
    Always,
}

pub struct Locator<'a, 'd> {
    pub machine: Machine<'a>,
    pub body: Body<'a>,
    pub function: &'a Die<'d>,
    /// LLVM counts from the finished frame even in a range that starts before it is made.
    pub is_llvm: bool,
    pub run: OnceCell<Run<'a>>,
}

/// What an expression has named so far.
enum Named {
    Value(Content),
    /// Memory, at the address on top of the stack.
    Top,
}

impl<'a, 'd> Locator<'a, 'd> {
    pub fn claim(&self, parameter: &Die<'d>, size: usize) -> Claim {
        let mut claim = Claim::of_size(size);
        match parameter.value(gimli::DW_AT_location) {
            Some(AttributeValue::Exprloc(expression)) => {
                self.evaluate(expression, Moment::Always, &mut claim)
            }
            Some(AttributeValue::Block(block)) => {
                self.evaluate(Expression(block), Moment::Always, &mut claim)
            }
            Some(list) => drop(self.follow_list(parameter, list, &mut claim)),
            None => {
                let constant = parameter.value(gimli::DW_AT_const_value);
                if let Some(content) = constant.map(|constant| self.constant(constant)) {
                    self.fill(&mut claim, 0..size, &content, 0);
                }
            }
        }
        claim
    }

    pub fn run(&self) -> &Run<'a> {
        self.run.get_or_init(|| Run::whole(self.machine, self.body))
    }

    fn constant(&self, value: AttributeValue<Slice<'d>>) -> Content {
        match value {
            AttributeValue::Sdata(number) => Content::number(number.into()),
            AttributeValue::Block(block) => self.literal(block.slice()),
            _ => (value.udata_value()).map_or(Content::UNKNOWN, |n| Content::number(n.into())),
        }
    }

    fn literal(&self, bytes: &[u8]) -> Content {
        (self.machine).gather(bytes.len(), |at| {
            Origin::Constant(bytes[at as usize]).into()
        })
    }

    /// Each byte is taken from the first entry that has it.
    fn follow_list(
        &self,
        parameter: &Die<'d>,
        list: AttributeValue<Slice<'d>>,
        claim: &mut Claim,
    ) -> Option<()> {
        let dwarf = &parameter.debug.dwarf;
        let mut list = dwarf.attr_locations(parameter.unit, list).ok()??;
        for _ in 0..MOST_ENTRIES {
            let mut raw = list.next_raw().ok()??;
            if let RawLocListEntry::StartxEndx { begin, data, .. } = raw {
                raw = RawLocListEntry::StartxLength {
                    begin,
                    length: 0,
                    data,
                };
            }
            // GCC gives the entry's own location an empty range, which gimli would skip.
            if let RawLocListEntry::AddressOrOffsetPair { end, .. }
            | RawLocListEntry::OffsetPair { end, .. }
            | RawLocListEntry::StartEnd { end, .. }
            | RawLocListEntry::StartLength { length: end, .. }
            | RawLocListEntry::StartxLength { length: end, .. } = &mut raw
            {
                *end = end.saturating_add(1);
            }
            let Some(entry) = list.convert_raw(raw).ok()? else {
                continue;
            };
            let start = self.body.cpu.code_address(entry.range.begin);
            if start == self.body.start() {
                self.evaluate(entry.data, Moment::Entry, claim);
            } else {
                let (run, has_arrived) = Run::up_to(self.machine, self.body, Some(start));
                has_arrived.then(|| self.evaluate(entry.data, Moment::Later(&run), claim))?;
            }
            if claim.bytes.iter().all(Option::is_some) {
                break;
            }
        }
        Some(())
    }

    fn register(&self, register: Register, moment: Moment<'_, 'a>, claim: &mut Claim) -> Content {
        let places = self.machine.places;
        if let Some((pairs, first)) = &places.pairs
            && pairs.contains(&register)
        {
            let low = first + 2 * (register - pairs.start);
            let halves = [low, low + 1].map(|half| self.register(half, moment, claim));
            return Content::from_fn(|index| halves.get(index / 4)?.byte(index % 4));
        }
        let is_stack = register == places.stack_pointer;
        let content = match moment {
            Moment::Entry if places.is_argument(register) || is_stack && !self.is_llvm => {
                return Content::given(register);
            }
            Moment::Later(run) if !(is_stack && self.is_llvm) => run.now.register(register),
            _ => self.run().settled(register),
        };
        claim.is_traced_back |= content != Content::given(register);
        content
    }

    fn frame_base(&self, moment: Moment<'_, 'a>, claim: &mut Claim) -> Option<Content> {
        let base = self.function.value(gimli::DW_AT_frame_base)?;
        let mut operations = (base.exprloc_value()?).operations(self.function.unit.encoding());
        match (operations.next().ok()??, operations.next().ok()?) {
            (Op::CallFrameCFA, None) => Some(self.call_frame()),
            (Op::Register { register }, None) => {
                let moment = if self.is_llvm { Moment::Always } else { moment };
                Some(self.register(register.0, moment, claim))
            }
            _ => None,
        }
    }

    fn call_frame(&self) -> Content {
        let stack = Base::Given(self.machine.stack());
        Content::Address(stack, self.machine.places.call_frame)
    }

    /// A slot in the frame is the parameter's home, and what is first stored there is its value.
    fn memory(&self, address: &Content, at: i64, moment: Moment<'_, 'a>) -> Byte {
        let Some((base, start)) = self.machine.as_address(address) else {
            return Byte::default();
        };
        let place = (base, start.wrapping_add(at));
        let given = self.machine.given_memory(place.0, place.1);
        let is_given = given != Byte::default();
        let written = match moment {
            _ if !self.machine.is_in_frame(base) => None,
            Moment::Entry if is_given => None,
            Moment::Later(run) if run.now.memory.contains_key(&place) => run.now.memory.get(&place),
            // Some conventions have the callee store a register among the caller's arguments.
            _ => (self.run().first.memory.get(&place))
                .filter(|byte| !is_given || matches!(byte.origin, Origin::Register(..))),
        };
        written.copied().unwrap_or(given)
    }

    /// Takes those bytes of `range` that are still open from a number, less its `skipped` lowest.
    fn fill(
        &self,
        claim: &mut Claim,
        range: std::ops::Range<usize>,
        content: &Content,
        skipped: usize,
    ) {
        let size = range.len();
        let bytes = claim.bytes.iter_mut().skip(range.start).take(size);
        for (at, byte) in bytes.enumerate().filter(|(_, byte)| byte.is_none()) {
            let known = content.byte(skipped + self.machine.significance(at, size));
            *byte = Some(known.unwrap_or_default());
        }
    }

    fn evaluate(
        &self,
        expression: Expression<Slice<'d>>,
        moment: Moment<'_, 'a>,
        claim: &mut Claim,
    ) {
        if self.pieces(expression, moment, claim).is_none() {
            self.fill(claim, 0..claim.bytes.len(), &Content::UNKNOWN, 0);
        }
    }

    fn pieces(
        &self,
        expression: Expression<Slice<'d>>,
        moment: Moment<'_, 'a>,
        claim: &mut Claim,
    ) -> Option<()> {
        let mut operations = expression.operations(self.function.unit.encoding());
        let (mut stack, mut named, mut start) = (Vec::new(), Named::Top, 0);
        loop {
            let operation = operations.next().ok()?;
            let (size, skipped) = match operation {
                None => (claim.bytes.len().saturating_sub(start), 0),
                Some(Op::Piece {
                    size_in_bits,
                    bit_offset,
                }) => {
                    let skipped = bit_offset.unwrap_or(0);
                    let is_whole = size_in_bits % 8 == 0 && skipped % 8 == 0;
                    is_whole.then_some((size_in_bits as usize / 8, skipped as usize / 8))?
                }
                Some(Op::Register { register }) => {
                    named = Named::Value(self.register(register.0, moment, claim));
                    continue;
                }
                Some(Op::StackValue) => {
                    named = Named::Value(stack.pop()?);
                    continue;
                }
                Some(Op::ImplicitValue { data }) => {
                    named = Named::Value(self.literal(data.slice()));
                    continue;
                }
                Some(operation) => {
                    self.apply(operation, &mut stack, moment, claim)?;
                    continue;
                }
            };
            let range = start..start.checked_add(size)?;
            match (std::mem::replace(&mut named, Named::Top), stack.pop()) {
                (Named::Value(content), _) => self.fill(claim, range.clone(), &content, skipped),
                (Named::Top, Some(address)) => {
                    let bytes = claim.bytes.iter_mut().skip(start).take(size);
                    for (at, byte) in (skipped as i64..).zip(bytes) {
                        byte.get_or_insert_with(|| self.memory(&address, at, moment));
                    }
                    let base = self.machine.as_address(&address);
                    let first = claim.bytes.first().copied().flatten().unwrap_or_default();
                    claim.is_whole_on_stack |= operation.is_none()
                        && start == 0
                        && base.is_some_and(|(base, offset)| {
                            self.machine.is_in_frame(base)
                                && first.origin != Origin::Unknown
                                && first == self.machine.given_memory(base, offset)
                        });
                    claim.is_traced_back |= !matches!(moment, Moment::Entry)
                        || base.is_none_or(|(base, offset)| {
                            self.machine.given_memory(base, offset) == Byte::default()
                        });
                }
                (Named::Top, None) => {}
            }
            if operation.is_none() {
                claim.is_traced_back |= matches!(moment, Moment::Later(_));
                return Some(());
            }
            start = range.end;
        }
    }

    /// An operation on the expression's stack.
    fn apply(
        &self,
        operation: Op<Slice<'d>>,
        stack: &mut Vec<Content>,
        moment: Moment<'_, 'a>,
        claim: &mut Claim,
    ) -> Option<()> {
        let machine = self.machine;
        let plus = |left: Content, number: i64| {
            machine.compute(Operation::Add, &left, &Content::number(number.into()))
        };
        let mut binary = |operation| {
            let (right, left) = (stack.pop()?, stack.pop()?);
            Some(machine.compute(operation, &left, &right))
        };
        let content = match operation {
            Op::Plus => binary(Operation::Add)?,
            Op::Minus => binary(Operation::Subtract)?,
            Op::And => binary(Operation::And)?,
            Op::Shl => binary(Operation::ShiftLeft)?,
            Op::Shr | Op::Shra => binary(Operation::ShiftRight)?,
            Op::UnsignedConstant { value } => self.stack_number(value.into()),
            Op::SignedConstant { value } => self.stack_number(value.into()),
            Op::PlusConstant { value } => plus(stack.pop()?, value as i64),
            Op::CallFrameCFA => self.call_frame(),
            Op::FrameOffset { offset } => plus(self.frame_base(moment, claim)?, offset),
            Op::RegisterOffset {
                register, offset, ..
            } => {
                let content = self.register(register.0, moment, claim);
                if let Some((Base::Given(Word::Register(given)), _)) = machine.as_address(&content)
                {
                    claim.sources.push(given);
                }
                plus(content, offset)
            }
            // LLVM reads a whole word from the address of a byte, which suits only little-endian CPUs.
            Op::Deref { size, .. }
                if self.is_llvm && machine.big_endian && usize::from(size) > claim.bytes.len() =>
            {
                return None;
            }
            Op::Deref { size, .. } => {
                let address = stack.pop()?;
                claim.is_traced_back = true;
                machine.gather(size.into(), |at| self.memory(&address, at, moment))
            }
            Op::EntryValue { expression } => {
                let mut inner = Expression(expression).operations(self.function.unit.encoding());
                match (inner.next().ok()??, inner.next().ok()?) {
                    (Op::Register { register }, None) => Content::given(register.0),
                    _ => return None,
                }
            }
            Op::Convert { base_type } => self.convert(stack.pop()?, base_type)?,
            _ => return None,
        };
        stack.push(content);
        Some(())
    }

    /// An expression's numbers are as wide as an address, but compilers write wider ones too.
    fn stack_number(&self, number: i128) -> Content {
        let whole = Content::number(number);
        Content::from_fn(|index| whole.byte(index).filter(|_| index < WIDEST / 2))
    }

    /// LLVM narrows and widens integers so. Floats have no such types.
    fn convert(&self, content: Content, ty: gimli::UnitOffset) -> Option<Content> {
        let name = self.function.neighbour(ty).ok()?.name()?;
        let bits: i128 = name
            .strip_prefix("DW_ATE_")?
            .rsplit('_')
            .next()?
            .parse()
            .ok()?;
        let (operation, number) = match bits {
            1 => (Operation::And, 1),
            _ => (Operation::Keep, bits / 8),
        };
        Some((self.machine).compute(operation, &content, &Content::number(number)))
    }
}
