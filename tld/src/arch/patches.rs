//! What the patcher needs of a CPU: to decode its instructions, move them, and jump to and fro.
//!
//! A patch overwrites a few instructions with a jump to a *trampoline*, which records and runs
//! them. All code that is made here keeps every register and flag. It has the same size whatever
//! the addresses that it leads to, since it is made twice: first to learn those addresses.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::Serialize;

use super::Text;
use crate::abi::Source;

pub trait Patches {
    /// `None` if this variant of the CPU cannot be patched.
    fn patching(&self) -> Option<Box<dyn Patching>>;
}

pub trait Patching {
    /// Those that `image` may have code of.
    fn instruction_sets(&self, image: &object::File<'_>) -> Vec<Box<dyn InstructionSet>>;
    /// The DWARF number of the stack pointer.
    fn stack_pointer(&self) -> u16;
    /// Where the return address lies at a function's entry.
    fn return_address(&self) -> Source;
    /// Where the general routine of `patch.s.j2` saves the register with this DWARF number.
    fn saved(&self, register: u16) -> Option<Saved>;
    /// Whether `patch.c.j2` can make a tuned routine that records these words. `is_by_hand` says
    /// whether the port's fast path is written by hand.
    fn tunes(&self, words: &[Word], is_by_hand: bool) -> bool;
    /// Each function's start and its table of landing pads, where `.eh_frame` does not give them.
    fn exception_tables(&self, image: &object::File<'_>) -> Vec<(u64, u64)>;
}

pub trait InstructionSet {
    /// Whether a function symbol with this value has code of this set.
    fn claims(&self, symbol_value: u64) -> bool;
    fn jumps(&self) -> Jumps;
    /// Decodes all of `text` that is not marked as data. An error is the address where it fails.
    fn decode(&self, text: &Text<'_>) -> Result<Decoded, u64>;
    /// The jump from the program to a trampoline.
    fn long_jump(&self, out: &mut Assembler, to: u64);
    /// The jump to a long one nearby. It is asked for only if [`Jumps::short`] describes one.
    fn short_jump(&self, out: &mut Assembler, to: u64);
    /// The start of a trampoline, which undoes what else the long jump did.
    fn arrive(&self, out: &mut Assembler);
    /// The jump from a trampoline, to the program or to another trampoline.
    fn resume(&self, out: &mut Assembler, to: u64);
    /// Instructions that trap, for bytes that no longer run.
    fn fill(&self, out: &mut Assembler, bytes: u64);
    /// Records a function's entry.
    fn record(&self, out: &mut Assembler, entry: Event);
    /// Does what `instruction`, whose bytes these are, did in its place. The target of a jump may
    /// have been changed. If it is an `exit` and its condition holds, that is recorded, with the
    /// stack pointer as it was at the function's entry.
    fn relocate(
        &self,
        out: &mut Assembler,
        instruction: &Instruction,
        bytes: &[u8],
        exit: Option<Event>,
    );
}

/// The sizes of jumps, in bytes.
#[derive(Clone, Debug)]
pub struct Jumps {
    pub alignment: u64,
    pub long: u64,
    /// Its size, and how far from its own address it can lead.
    pub short: Option<(u64, Range<i64>)>,
}

/// A call of a recording routine.
#[derive(Clone, Copy, Debug)]
pub struct Event {
    /// What the routine is given: the record's code, the flags below, and its recipe's number.
    pub number: u32,
    /// The symbol's value of the routine that saves all registers, and has C do the rest.
    pub general: u64,
    pub tuned: Option<Tuned>,
}

/// A faster routine, which will do as well as the general one.
#[derive(Clone, Copy, Debug)]
pub struct Tuned {
    /// Its symbol's value.
    pub routine: u64,
    /// The address of two words before the function's trampolines: the code of its entry, and the
    /// address of its gate.
    pub constants: u64,
}

impl Event {
    /// The exit is a jump. The routine is also given its target, as the ELF has it.
    pub const TAIL_CALL: u32 = 1 << 16;
    /// The routine must save the floating-point registers, which it otherwise may leave alone.
    pub const FLOATS: u32 = 1 << 17;
    pub const RECIPE_SHIFT: u32 = 18;
}

/// A register's place, from the address that the general routine hands to C.
#[derive(Clone, Copy, Debug)]
pub struct Saved {
    pub offset: i32,
    pub bytes: u32,
    pub is_float: bool,
    /// Where it lies as a `float`, if the register holds one in a wider form.
    pub as_single: Option<i32>,
}

/// A word of a record: a register, or the memory at an offset from one. Registers have their DWARF
/// numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Word {
    pub register: u16,
    pub offset: Option<i32>,
    /// Which word of a wider register, in the order that memory has them.
    pub part: u32,
}

#[derive(Default)]
pub struct Decoded {
    pub instructions: Vec<Instruction>,
    /// The address of a jump or call, and where a table among the code may send it. There may be
    /// too many: those that are no instruction of the function are dropped.
    pub cases: Vec<(u64, u64)>,
    /// The tables elsewhere that its jumps may use.
    pub tables: Vec<Table>,
    /// Addresses that the code makes for itself, in case one is of its own instructions.
    pub mentions: Vec<u64>,
    /// It is no function, but a prologue or an epilogue that functions share.
    pub is_fragment: bool,
}

/// A jump table. It ends at the first entry that leads out of the function.
#[derive(Clone, Copy, Debug)]
pub struct Table {
    pub jump: u64,
    pub address: u64,
    /// What its entries count from, if they are signed 32-bit offsets and not pointers.
    pub base: Option<u64>,
}

/// An instruction, with its delay slot if it has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub address: u64,
    pub size: u8,
    pub flow: Flow,
    pub role: Role,
    /// Set if it may do nothing and go on. The number is the instruction set's own.
    pub condition: Option<u8>,
    /// It cannot be parted from the instruction before it.
    pub is_bound: bool,
}

impl Instruction {
    pub fn new(address: u64, size: usize, (flow, role): (Flow, Role)) -> Self {
        Self {
            address,
            size: size as u8,
            flow,
            role,
            condition: None,
            is_bound: false,
        }
    }

    pub fn end(&self) -> u64 {
        self.address + u64::from(self.size)
    }

    /// Whether the next instruction can run after it.
    pub fn goes_on(&self) -> bool {
        self.condition.is_some() || matches!(self.flow, Flow::Next | Flow::Call(_))
    }

    /// A call stays, so that its return address is one that the unwind tables know.
    pub fn can_move(&self) -> bool {
        matches!(self.role, Role::Plain | Role::Padding)
            && !matches!(self.flow, Flow::Call(_) | Flow::Trap | Flow::Odd)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    Call(Option<u64>),
    Jump(u64),
    /// A jump through a register or memory. One that cannot be a tail call is [`Role::Fixed`].
    Indirect,
    Return,
    Trap,
    /// It leaves in another way, such as by a return from an exception.
    Odd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// It is what fills gaps, if nothing leads to it.
    Padding,
    /// The CPU demands it where an indirect branch lands, so it stays first.
    Landing,
    Fixed,
}

/// Code in the making.
pub struct Assembler {
    pub start: u64,
    pub bytes: Vec<u8>,
    /// The constants among it.
    pub data: Vec<Range<u64>>,
    /// Some jump in it cannot lead as far as it has to.
    pub falls_short: bool,
    /// Where the code starts that records each event and returns, for other exits to jump to.
    pub returns: BTreeMap<u32, u64>,
    /// All that it has asked the distance to.
    pub targets: BTreeSet<u64>,
}

impl Assembler {
    pub fn at(start: u64) -> Self {
        Self {
            start,
            bytes: Vec::new(),
            data: Vec::new(),
            falls_short: false,
            returns: BTreeMap::new(),
            targets: BTreeSet::new(),
        }
    }

    pub fn address(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    pub fn push_data(&mut self, bytes: &[u8]) {
        let start = self.address();
        self.push(bytes);
        self.data.push(start..self.address());
    }

    pub fn align(&mut self, alignment: u64) {
        let end = self.address().next_multiple_of(alignment);
        self.bytes.resize((end - self.start) as usize, 0);
    }

    pub fn overwrite(&mut self, address: u64, bytes: &[u8]) {
        let offset = (address - self.start) as usize;
        self.bytes[offset..offset + bytes.len()].copy_from_slice(bytes);
    }

    /// How far `to` is from `ahead` bytes further on, which has to fit in `bits` with its sign.
    pub fn distance(&mut self, to: u64, ahead: u64, bits: u32) -> u32 {
        self.targets.insert(to);
        let distance = to.wrapping_sub(self.address() + ahead) as i64;
        self.falls_short |= !(-1 << (bits - 1)..1 << (bits - 1)).contains(&distance);
        distance as u32
    }
}

/// `address` plus the number in the low `bits` of `field`, which has a sign.
pub fn displaced(address: u64, field: u32, bits: u32) -> u64 {
    address.wrapping_add_signed(i64::from((field << (32 - bits)) as i32 >> (32 - bits)))
}
