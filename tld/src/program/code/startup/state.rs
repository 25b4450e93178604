//! What is known of the registers and the stack at one instruction, on every way to it.

use std::collections::BTreeMap;

use super::memory::{BSS, DATA, Kinds, Memory};
use crate::arch::{Operand, Operation, Register, SCRATCH, Step};

/// Where the stack is taken to be until the code says.
const SOME_STACK: u64 = 0x7F00_0000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Value {
    pub constant: Option<u64>,
    /// It has been counted on from the start of these kinds of memory.
    start: Kinds,
    /// It has been counted on from a table that holds their starts.
    table: Kinds,
    /// It was read from memory that is not followed.
    is_loaded: bool,
}

impl Value {
    fn number(number: u64, memory: &Memory<'_>) -> Self {
        let number = memory.wrap(number);
        Self {
            constant: Some(number),
            start: memory.starting_at(number),
            table: memory.listed_from(number),
            is_loaded: false,
        }
    }

    /// A value that is this one or the other, or is made from both.
    fn with(self, other: Self) -> Self {
        Self {
            constant: self.constant.filter(|_| self.constant == other.constant),
            start: self.start | other.start,
            table: self.table | other.table,
            is_loaded: self.is_loaded | other.is_loaded,
        }
    }

    fn varying(self) -> Self {
        Self {
            constant: None,
            ..self
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State {
    stack_pointer: Register,
    /// Whether the stack pointer has been given a value.
    pub has_stack: bool,
    registers: BTreeMap<Register, Value>,
    /// What has been stored just above the stack pointer, where unoptimised code keeps its variables.
    stack: BTreeMap<u64, Value>,
}

impl State {
    pub fn at_reset(stack_pointer: Register, has_stack: bool) -> Self {
        let top = Value {
            constant: Some(SOME_STACK),
            ..Value::default()
        };
        Self {
            stack_pointer,
            has_stack,
            registers: [(stack_pointer, top)].into(),
            stack: BTreeMap::new(),
        }
    }

    pub fn get(&self, register: Register) -> Value {
        self.registers.get(&register).copied().unwrap_or_default()
    }

    /// Widens this to cover `other` too. Says whether it changed.
    pub fn join(&mut self, other: &Self) -> bool {
        fn join<Key: Ord + Copy>(own: &mut BTreeMap<Key, Value>, other: &BTreeMap<Key, Value>) {
            other
                .keys()
                .for_each(|&key| _ = own.entry(key).or_default());
            for (key, value) in own {
                *value = value.with(other.get(key).copied().unwrap_or_default());
            }
        }
        let before = self.clone();
        join(&mut self.registers, &other.registers);
        join(&mut self.stack, &other.stack);
        self.has_stack &= other.has_stack;
        *self != before
    }

    /// Forgets the constants in these registers.
    pub fn unsettle(&mut self, registers: impl IntoIterator<Item = Register>) {
        for register in registers {
            self.registers
                .entry(register)
                .and_modify(|value| value.constant = None);
        }
    }

    /// Whether a function that is called now is told where some memory starts.
    pub fn hands_over(&self, arguments: &[Register]) -> bool {
        let mut values = arguments.iter().map(|&register| self.get(register));
        values.any(|value| value.start | value.table != 0)
    }

    /// The kind of the variable that a step reads, if it is sure to read one.
    pub fn reads(&self, step: &Step, memory: &Memory<'_>) -> Kinds {
        let &Step::Load { base, offset, .. } = step else {
            return 0;
        };
        let base = match base {
            Operand::Register(register) => self.get(register).constant,
            Operand::Number(number) => Some(number as u64),
        };
        let address = base.map(|base| memory.wrap(base.wrapping_add_signed(offset)));
        // A stack may lie in `.bss`, and is written before it is read.
        let address = address.filter(|&address| !self.is_on_stack(address));
        address.map_or(0, |address| memory.holding(address))
    }

    fn is_on_stack(&self, address: u64) -> bool {
        let top = self.get(self.stack_pointer).constant;
        top.is_some_and(|top| address.wrapping_sub(top).wrapping_add(256) < 4096)
    }

    /// Takes a step. Gives the kinds of memory that it initialises.
    pub fn run(&mut self, step: Step, memory: &Memory<'_>) -> Kinds {
        let value = |operand| match operand {
            Operand::Register(register) => self.get(register),
            Operand::Number(number) => Value::number(number as u64, memory),
        };
        let address =
            |base, offset| Some(memory.wrap(value(base).constant?.wrapping_add_signed(offset)));
        let (to, result, is_relative) = match step {
            Step::Compute {
                to,
                operation,
                left,
                right,
            } => {
                let (one, other) = (value(left), value(right));
                let known = one
                    .constant
                    .zip(other.constant)
                    .and_then(|(one, other)| compute(operation, one, other));
                let result = known.map_or(one.with(other).varying(), |number| {
                    Value::number(number, memory)
                });
                (to, result, left == to.into() || left == SCRATCH.into())
            }
            Step::Load {
                to,
                bytes,
                base,
                offset,
            } => {
                let known = address(base, offset).and_then(|address| {
                    let constant = || {
                        Some(Value {
                            is_loaded: true,
                            ..Value::number(memory.read(address, bytes)?, memory)
                        })
                    };
                    self.stack.get(&address).copied().or_else(constant)
                });
                (
                    to,
                    known.unwrap_or(Value {
                        start: value(base).table,
                        is_loaded: true,
                        ..Value::default()
                    }),
                    false,
                )
            }
            Step::Store {
                from, base, offset, ..
            } => {
                let (stored, start) = (value(from), value(base).start);
                // A loop stores at no one address. A copy stores what it has read, and a fill does not.
                let Some(address) = address(base, offset) else {
                    return start
                        & match (stored.is_loaded, stored.constant) {
                            (_, Some(1..)) => 0,
                            (true, None) => DATA,
                            _ => BSS,
                        };
                };
                if self.is_on_stack(address) {
                    self.stack.insert(address, stored);
                }
                return 0;
            }
            Step::Call => return 0,
        };
        self.has_stack |= to == self.stack_pointer && !is_relative;
        self.registers.insert(to, result);
        0
    }
}

fn compute(operation: Operation, left: u64, right: u64) -> Option<u64> {
    Some(match operation {
        Operation::Add => left.wrapping_add(right),
        Operation::Subtract => left.wrapping_sub(right),
        Operation::And => left & right,
        Operation::Or => left | right,
        Operation::ShiftLeft => left.checked_shl(right.try_into().ok()?)?,
        // These are known only where the sign makes no difference.
        Operation::ShiftRight if left >> 31 == 0 => left.checked_shr(right.try_into().ok()?)?,
        Operation::Keep if left >> 7 == 0 => left,
        Operation::ShiftRight | Operation::Keep | Operation::Other => return None,
    })
}
