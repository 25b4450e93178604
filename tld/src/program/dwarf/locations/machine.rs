//! Registers and memory whose contents are told by what a function was given at its entry.

use std::collections::BTreeMap;

use crate::arch::{Operation, Places, Register};

/// The widest register that holds an argument.
pub const WIDEST: usize = 16;

/// A word that the function was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Word {
    Register(Register),
    /// At this offset from the stack pointer.
    Stack(i16),
}

/// What an address is counted from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Base {
    Given(Word),
    /// The stack pointer, after the prologue has rounded it down.
    AlignedStack,
}

/// Where a byte was at the entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    Unknown,
    Constant(u8),
    /// Counted from the least significant.
    Register(Register, u8),
    /// At this offset from where the word points.
    Memory(Word, i16),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Byte {
    pub origin: Origin,
    /// Only its lowest bit is left, which is all of a `bool`.
    pub is_masked: bool,
}

impl From<Origin> for Byte {
    fn from(origin: Origin) -> Self {
        Self {
            origin,
            is_masked: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// The least significant first.
    Bytes([Byte; WIDEST]),
    Address(Base, i64),
}

impl Content {
    pub const UNKNOWN: Self = Self::Bytes(
        [Byte {
            origin: Origin::Unknown,
            is_masked: false,
        }; WIDEST],
    );

    pub fn number(number: i128) -> Self {
        Self::Bytes(
            number
                .to_le_bytes()
                .map(|byte| Origin::Constant(byte).into()),
        )
    }

    pub fn given(register: Register) -> Self {
        Self::from_fn(|index| Some(Origin::Register(register, index as u8).into()))
    }

    pub fn from_fn(byte: impl Fn(usize) -> Option<Byte>) -> Self {
        Self::Bytes(std::array::from_fn(|index| byte(index).unwrap_or_default()))
    }

    pub fn byte(&self, index: usize) -> Option<Byte> {
        match self {
            Self::Bytes(bytes) => bytes.get(index).copied(),
            Self::Address(..) => None,
        }
    }
}

/// Arithmetic on contents, for one CPU.
#[derive(Clone, Copy)]
pub struct Machine<'a> {
    pub places: &'a Places,
    pub word: usize,
    pub big_endian: bool,
}

impl Machine<'_> {
    pub fn stack(&self) -> Word {
        Word::Register(self.places.stack_pointer)
    }

    /// The significance of the byte at `offset` in a number of `size` bytes, or the other way round.
    pub fn significance(&self, offset: usize, size: usize) -> usize {
        if self.big_endian {
            size - 1 - offset
        } else {
            offset
        }
    }

    pub fn as_number(&self, content: &Content) -> Option<i64> {
        let mut bytes = [0; 8];
        for (index, byte) in bytes.iter_mut().enumerate().take(self.word) {
            let Origin::Constant(constant) = content.byte(index)?.origin else {
                return None;
            };
            *byte = constant;
        }
        let spare = 64 - 8 * self.word;
        Some(i64::from_le_bytes(bytes) << spare >> spare)
    }

    pub fn as_address(&self, content: &Content) -> Option<(Base, i64)> {
        let word = match *content {
            Content::Address(base, offset) => return Some((base, offset)),
            Content::Bytes(bytes) => match bytes[self.significance(0, self.word)].origin {
                Origin::Register(register, _) => Word::Register(register),
                Origin::Memory(base, offset) if base == self.stack() => Word::Stack(offset),
                _ => return None,
            },
        };
        let whole = self.word_content(word);
        let is_whole = (0..self.word).all(|index| content.byte(index) == whole.byte(index));
        is_whole.then_some((Base::Given(word), 0))
    }

    pub fn word_content(&self, word: Word) -> Content {
        match word {
            Word::Register(register) => Content::given(register),
            Word::Stack(start) => self.gather(self.word, |offset| {
                Origin::Memory(self.stack(), start.wrapping_add(offset as i16)).into()
            }),
        }
    }

    pub fn is_in_frame(&self, base: Base) -> bool {
        base == Base::AlignedStack || base == Base::Given(self.stack())
    }

    /// A number of `size` bytes, from the bytes at each offset in memory.
    pub fn gather(&self, size: usize, byte: impl Fn(i64) -> Byte) -> Content {
        Content::from_fn(|index| {
            (index < size).then(|| byte(self.significance(index, size) as i64))
        })
    }

    /// What memory held at the entry, if the caller may have put something there.
    pub fn given_memory(&self, base: Base, offset: i64) -> Byte {
        let is_callers = !self.is_in_frame(base) || offset >= self.places.first_on_stack;
        match (base, i16::try_from(offset)) {
            (Base::Given(word), Ok(offset)) if is_callers => Origin::Memory(word, offset).into(),
            _ => Byte::default(),
        }
    }

    pub fn compute(&self, operation: Operation, left: &Content, right: &Content) -> Content {
        use Operation::*;
        let computed = match (operation, self.as_number(left), self.as_number(right)) {
            (Other, ..) => None,
            (_, _, Some(right)) => self.with_number(operation, left, right),
            (Add | Or | And, Some(left), _) => self.with_number(operation, right, left),
            _ => None,
        };
        computed.unwrap_or(Content::UNKNOWN)
    }

    fn with_number(&self, operation: Operation, left: &Content, right: i64) -> Option<Content> {
        use Operation::*;
        let number = |number: i64| Some(Content::number(number.into()));
        let (places, word) = (right as usize / 8, self.word);
        let is_whole_bytes = right % 8 == 0 && places < word;
        match (operation, self.as_number(left)) {
            (Add | Subtract | Or | ShiftLeft | ShiftRight, _) if right == 0 => Some(*left),
            (Keep, _) if left.byte(0).is_none() => (right as usize >= word).then_some(*left),
            (Keep, _) => Some(Content::from_fn(|index| {
                left.byte(index).filter(|_| index < right as usize)
            })),
            (Add, Some(left)) => number(left.wrapping_add(right)),
            (Subtract, Some(left)) => number(left.wrapping_sub(right)),
            (Or, Some(left)) => number(left | right),
            (ShiftLeft, Some(left)) => number(left.checked_shl(right.try_into().ok()?)?),
            (Add, None) => {
                let (base, offset) = self.as_address(left)?;
                Some(Content::Address(base, offset.wrapping_add(right)))
            }
            (Subtract, None) => self.with_number(Add, left, right.wrapping_neg()),
            (And, _) if matches!(self.as_address(left), Some((Base::Given(given), _)) if given == self.stack()) => {
                Some(Content::Address(Base::AlignedStack, 0))
            }
            (And, _) => Some(Content::from_fn(|index| {
                let byte = left.byte(index)?;
                match *right.to_le_bytes().get(index)? {
                    0xFF => Some(byte),
                    1 if right == 1 && !matches!(byte.origin, Origin::Constant(_)) => Some(Byte {
                        is_masked: true,
                        ..byte
                    }),
                    _ => None,
                }
            })),
            (ShiftLeft, _) if is_whole_bytes => Some(Content::from_fn(|index| {
                left.byte(index.checked_sub(places).filter(|_| index < word)?)
            })),
            (ShiftRight, _) if is_whole_bytes => Some(Content::from_fn(|index| {
                left.byte(index + places).filter(|_| index + places < word)
            })),
            _ => None,
        }
    }
}

/// What a run has written. All else is as it was at the entry.
#[derive(Default)]
pub struct State {
    pub registers: BTreeMap<Register, Content>,
    pub memory: BTreeMap<(Base, i64), Byte>,
}

impl State {
    pub fn register(&self, register: Register) -> Content {
        let written = self.registers.get(&register).copied();
        written.unwrap_or_else(|| Content::given(register))
    }
}
