//! Keeps only those of DWARF's claims that must be of the arguments as they were passed.
//!
//! Where a function assigns to a parameter before its first instruction, LLVM gives the new value's
//! place as the parameter's place at the entry. So does any compiler that first stores the new value
//! in the parameter's slot. The place is then another argument's, or out of order, or a constant.

use super::expressions::Claim;
use super::machine::{Machine, Origin, Word};
use super::pieces::{self, Role};
use crate::abi::{Source, Value};

/// One parameter.
pub struct Candidate {
    pub claim: Claim,
    pub roles: Vec<Role>,
    pub is_scalar: bool,
    /// An integer or pointer that fits one register.
    pub is_integer_word: bool,
}

/// How far the compiler's word can be taken.
#[derive(Clone, Copy)]
pub struct Trust {
    /// A location at the first instruction is where the argument was passed.
    pub entry_locations: bool,
    /// A constant there is one that every caller passed.
    pub constants: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Bank {
    Integers,
    Floats,
    Stack,
}

/// A byte that a caller can pass, with its number in the order in which its bank is filled.
type Slot = (Bank, i64);

/// Each parameter's value, taken alone.
pub fn claimed(machine: Machine<'_>, candidates: &[Candidate], trust: Trust) -> Vec<Value> {
    let each = |candidate| value(machine, candidate, trust).unwrap_or_default();
    candidates.iter().map(each).collect()
}

/// Each parameter's value, which is empty if it is in doubt.
pub fn vet(machine: Machine<'_>, candidates: &[Candidate], trust: Trust) -> Vec<Value> {
    let slots: Vec<Vec<Slot>> = (candidates.iter())
        .map(|candidate| claimed_slots(machine, candidate))
        .collect();
    let mut values = claimed(machine, candidates, trust);
    let is_trusted =
        |index: usize| trust.entry_locations && !candidates[index].claim.is_traced_back;
    let overlap = |one: usize, other: usize| {
        let (one, other) = (&slots[one], &slots[other]);
        one.iter().any(|slot| other.binary_search(slot).is_ok())
    };
    let all = 0..candidates.len();
    let is_shared = |index| (all.clone()).any(|other| other != index && overlap(index, other));
    let shared: Vec<bool> = all.clone().map(is_shared).collect();
    let distinct = all.clone().filter(|&index| !shared[index]);
    let is_in_order = is_in_order(machine, candidates, distinct);
    for index in all.clone() {
        // One with a constant, or with a third's place, may have handed its own on to a neighbour.
        let may_have_given = |other: &usize| {
            let candidate = &candidates[*other];
            (shared[*other] || has_constant(candidate) && !trust.constants)
                && candidate.roles.len() >= candidates[index].roles.len()
                && !is_trusted(*other)
        };
        let is_unplaced = |other: &usize| shared[*other] || slots[*other].is_empty();
        let mut neighbours = ((0..index).rev().take_while(is_unplaced))
            .chain((index + 1..all.end).take_while(is_unplaced));
        let is_doubtful = match is_trusted(index) {
            true => (all.clone())
                .any(|other| other != index && is_trusted(other) && overlap(index, other)),
            false => {
                shared[index] || !is_in_order || neighbours.any(|other| may_have_given(&other))
            }
        };
        if is_doubtful {
            values[index].clear();
        }
    }
    values
}

fn has_constant(candidate: &Candidate) -> bool {
    let mut bytes = candidate.claim.bytes.iter().flatten();
    bytes.any(|byte| matches!(byte.origin, Origin::Constant(_)))
}

/// The value, if it lies where a caller can put one.
fn value(machine: Machine<'_>, candidate: &Candidate, trust: Trust) -> Option<Value> {
    let origins = pieces::origins(&candidate.claim.bytes, &candidate.roles)?;
    let size = candidate.roles.len();
    let is_passed = |&(offset, origin): &(usize, Origin)| match origin {
        Origin::Constant(_) => trust.constants && !candidate.claim.is_traced_back,
        // A copy is passed by its address, and anything else behind a pointer was assigned.
        Origin::Memory(word, at) if word != machine.stack() => {
            (!candidate.is_scalar || size > machine.word)
                && at as usize == offset
                && slot(machine, origin).is_some()
        }
        _ => slot(machine, origin).is_some(),
    };
    let value = origins
        .iter()
        .all(is_passed)
        .then(|| pieces::assemble(machine, &origins, size))??;
    let fits = |source, bytes: u32| match source {
        Source::Register(register) if machine.places.integer_arguments.contains(&register) => {
            bytes as usize <= machine.word
        }
        _ => true,
    };
    (value.iter().all(|piece| fits(piece.source, piece.bytes))).then_some(value)
}

/// For memory behind a pointer, that is the pointer's slot.
fn slot(machine: Machine<'_>, origin: Origin) -> Option<Slot> {
    let places = machine.places;
    match origin {
        Origin::Register(register, index) if places.float_arguments.contains(&register) => {
            Some((Bank::Floats, 16 * i64::from(register) + i64::from(index)))
        }
        Origin::Register(register, index) if usize::from(index) < machine.word => {
            let position =
                (places.integer_arguments.iter()).position(|&known| known == register)?;
            let byte = machine.significance(index.into(), machine.word);
            Some((Bank::Integers, (position * machine.word + byte) as i64))
        }
        Origin::Memory(word, offset) if word == machine.stack() => {
            Some((Bank::Stack, offset.into()))
        }
        Origin::Memory(Word::Register(register), _) => slot(machine, Origin::Register(register, 0)),
        Origin::Memory(Word::Stack(offset), _) => Some((Bank::Stack, offset.into())),
        Origin::Register(..) | Origin::Constant(_) | Origin::Unknown => None,
    }
}

/// In the order of the value's bytes.
fn slots_in_order(machine: Machine<'_>, candidate: &Candidate) -> Vec<Slot> {
    let bytes = candidate.claim.bytes.iter().zip(&candidate.roles);
    let used = bytes.filter_map(|(byte, role)| byte.filter(|_| *role != Role::Padding));
    let mut slots: Vec<_> = used.filter_map(|byte| slot(machine, byte.origin)).collect();
    slots.dedup();
    slots
}

/// Sorted, and with those from which a changed value is computed.
fn claimed_slots(machine: Machine<'_>, candidate: &Candidate) -> Vec<Slot> {
    let mut slots = slots_in_order(machine, candidate);
    let sources = candidate.claim.sources.iter();
    slots.extend(sources.filter_map(|&register| slot(machine, Origin::Register(register, 0))));
    slots.sort_unstable();
    slots
}

/// Whether each bank is filled upwards, and no word goes on the stack while a register is free.
fn is_in_order(
    machine: Machine<'_>,
    candidates: &[Candidate],
    distinct: impl Iterator<Item = usize>,
) -> bool {
    let mut last: Vec<((Bank, usize), i64)> = Vec::new();
    let mut registers_are_used_up = false;
    for candidate in distinct.map(|index| &candidates[index]) {
        let slots = slots_in_order(machine, candidate);
        for &(bank, position) in &slots {
            // A small float may take a register that a larger one before it has skipped.
            let lane = (
                bank,
                if bank == Bank::Floats {
                    candidate.roles.len()
                } else {
                    0
                },
            );
            match last.iter_mut().find(|(known, _)| *known == lane) {
                _ if bank == Bank::Integers && registers_are_used_up => return false,
                Some((_, before)) if *before >= position => return false,
                Some((_, before)) => *before = position,
                None => last.push((lane, position)),
            }
        }
        registers_are_used_up |=
            candidate.is_integer_word && slots.iter().any(|&(bank, _)| bank == Bank::Stack);
    }
    true
}
