//! Keeps only those of DWARF's claims that must be of the arguments as they were passed.
//!
//! Where a function assigns to a parameter before its first instruction, LLVM gives the new value's
//! place as the parameter's place at the entry. So does any compiler that first stores the new value
//! in the parameter's slot. The place is then another argument's, or out of order, or a constant.

use super::expressions::Claim;
use super::machine::{Machine, Origin, Word};
use super::pieces::{self, Role};
use crate::abi::{Source, Value};
use crate::schema::TypeId;

/// One parameter.
pub struct Candidate {
    pub claim: Claim,
    pub roles: Vec<Role>,
    pub ty: TypeId,
    pub is_scalar: bool,
    pub is_integer: bool,
    /// An integer or pointer that fits one register.
    pub is_integer_word: bool,
}

impl Candidate {
    /// Whether it can be assigned the other, or a member of that, with no instruction.
    fn may_take(&self, other: &Self) -> bool {
        self.ty == other.ty
            || other.roles.len() >= self.roles.len()
                && (!other.is_scalar || self.is_integer && other.is_integer)
    }
}

/// How far the compiler's word can be taken.
#[derive(Clone, Copy)]
pub struct Trust {
    /// A location at the first instruction is where the argument was passed.
    pub entry_locations: bool,
    /// A constant there is one that every caller passed.
    pub constants: bool,
    /// Even an argument that is never read takes its register.
    pub keeps_places: bool,
    /// No address of a result comes before the arguments.
    pub starts_at_first_register: bool,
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
    let slots = candidates.iter().map(|each| claimed_slots(machine, each));
    let mut vetting = Vetting {
        machine,
        candidates,
        trust,
        slots: slots.collect(),
        shared: Vec::new(),
    };
    let all = 0..candidates.len();
    vetting.shared = (all
        .clone()
        .map(|index| vetting.rivals(index).next().is_some()))
    .collect();
    let distinct = all.filter(|&index| !vetting.shared[index]);
    let is_in_order = is_in_order(machine, candidates, distinct);
    let mut values = claimed(machine, candidates, trust);
    for (index, value) in values.iter_mut().enumerate() {
        let is_doubtful = match vetting.is_trusted(index) {
            true => vetting.rivals(index).any(|rival| vetting.is_trusted(rival)),
            false => {
                vetting.shared[index]
                    || !is_in_order
                    || vetting.skips_a_register(index)
                    || vetting.may_be_a_neighbours(index)
            }
        };
        if is_doubtful {
            value.clear();
        }
    }
    if trust.entry_locations && machine.places.split_shifts_structs {
        vetting.doubt_structs_behind_a_split(&mut values);
    }
    values
}

struct Vetting<'a> {
    machine: Machine<'a>,
    candidates: &'a [Candidate],
    trust: Trust,
    slots: Vec<Vec<Slot>>,
    /// Whether each has a rival.
    shared: Vec<bool>,
}

impl Vetting<'_> {
    fn is_trusted(&self, index: usize) -> bool {
        // GCC keeps a first location only for a scalar, and may give a struct's after an assignment.
        let candidate = &self.candidates[index];
        self.trust.entry_locations && candidate.is_scalar && !candidate.claim.is_traced_back
    }

    /// An argument whose place is unknown may be the one that is split between registers and stack.
    /// A struct whose slot the prologue never fills shows that all are shifted.
    fn doubt_structs_behind_a_split(&self, values: &mut [Value]) {
        let mut all = self.candidates.iter().zip(&*values);
        let mut may_be_shifted = all.any(|(candidate, value)| {
            !candidate.is_scalar && candidate.claim.is_traced_back && value.is_empty()
        });
        for ((candidate, slots), value) in self.candidates.iter().zip(&self.slots).zip(values) {
            let is_on_stack = slots.iter().any(|slot| slot.0 == Bank::Stack);
            // A shifted offset may lie where the function has stored a register.
            let is_from_frame = is_on_stack || candidate.claim.is_traced_back;
            if may_be_shifted && is_from_frame && !candidate.is_scalar {
                value.clear();
            }
            let starts_before_stack = slots.first().is_some_and(|&first| first < (Bank::Stack, 0));
            may_be_shifted |= candidate.roles.len() > self.machine.word
                && (value.is_empty() || is_on_stack && starts_before_stack);
        }
    }

    /// The others that claim some of the same place.
    fn rivals(&self, index: usize) -> impl Iterator<Item = usize> {
        let overlaps = move |other: &[Slot]| {
            (self.slots[index].iter()).any(|slot| other.binary_search(slot).is_ok())
        };
        (0..self.slots.len()).filter(move |&other| other != index && overlaps(&self.slots[other]))
    }

    /// A neighbour with no place of its own may have handed that on, and then been assigned too.
    fn may_be_a_neighbours(&self, index: usize) -> bool {
        let own = &self.candidates[index];
        let lanes = |at: usize| {
            self.slots[at]
                .iter()
                .map(move |slot| lane(slot.0, &self.candidates[at]))
        };
        let is_passed_over = |other: &usize| {
            self.shared[*other] || !lanes(*other).any(|lane| lanes(index).any(|own| own == lane))
        };
        let mut neighbours = ((0..index).rev().take_while(is_passed_over))
            .chain((index + 1..self.slots.len()).take_while(is_passed_over));
        neighbours.any(|other| {
            let neighbour = &self.candidates[other];
            let is_assigned =
                self.shared[other] || has_constant(neighbour) && !self.trust.constants;
            // From LLVM, one with no location is most often unused, and only fixed places can tell.
            let may_be_assigned = self.slots[other].is_empty()
                && (self.trust.keeps_places || self.trust.entry_locations);
            (is_assigned || may_be_assigned)
                && own.may_take(neighbour)
                && !self.is_trusted(other)
                && !self.is_next_in_turn(index)
        })
    }

    /// Whether it lies further on than the integers before it can have pushed it.
    fn skips_a_register(&self, index: usize) -> bool {
        let (word, before) = (self.machine.word as i64, &self.candidates[..index]);
        let furthest = index + usize::from(!self.trust.starts_at_first_register);
        self.candidates[index].is_integer_word
            && before
                .iter()
                .all(|each| each.is_integer && each.is_integer_word)
            && match self.slots[index][..] {
                [(Bank::Integers, byte), ..] => byte / word > furthest as i64,
                [(Bank::Stack, _), ..] => furthest < self.machine.places.integer_arguments.len(),
                _ => false,
            }
    }

    /// Whether it has the register that is left once each word before it has taken one.
    fn is_next_in_turn(&self, index: usize) -> bool {
        let word = self.machine.word as i64;
        self.trust.keeps_places
            && self.candidates[..=index]
                .iter()
                .all(|each| each.is_integer_word)
            && matches!(self.slots[index][..], [(Bank::Integers, byte), ..] if byte / word == index as i64)
    }
}

/// A small float may take a register that a larger one before it has skipped, so each size of float
/// is in order only among its like.
fn lane(bank: Bank, candidate: &Candidate) -> (Bank, usize) {
    match bank {
        Bank::Floats => (bank, candidate.roles.len()),
        Bank::Integers | Bank::Stack => (bank, 0),
    }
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
            let byte = machine.significance(index.into(), 16);
            Some((Bank::Floats, 16 * i64::from(register) + byte as i64))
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

/// Whether each bank is filled upwards, and nothing goes on the stack while its like gets a register.
fn is_in_order(
    machine: Machine<'_>,
    candidates: &[Candidate],
    distinct: impl Iterator<Item = usize>,
) -> bool {
    let mut last: Vec<((Bank, usize), i64)> = Vec::new();
    let mut registers_are_used_up = false;
    let mut on_stack: Vec<TypeId> = Vec::new();
    for candidate in distinct.map(|index| &candidates[index]) {
        let mut slots = slots_in_order(machine, candidate);
        if slots.is_empty() {
            slots = claimed_slots(machine, candidate);
            slots.dedup();
        }
        for &(bank, position) in &slots {
            let lane = lane(bank, candidate);
            match last.iter_mut().find(|(known, _)| *known == lane) {
                _ if bank != Bank::Stack && on_stack.contains(&candidate.ty) => return false,
                _ if bank == Bank::Integers && registers_are_used_up => return false,
                Some((_, before)) if *before >= position => return false,
                Some((_, before)) => *before = position,
                None => last.push((lane, position)),
            }
        }
        if slots.iter().any(|&(bank, _)| bank == Bank::Stack) {
            registers_are_used_up |= candidate.is_integer_word;
            on_stack.push(candidate.ty);
        }
    }
    true
}
