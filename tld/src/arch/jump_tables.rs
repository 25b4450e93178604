//! Finds what an indirect jump goes by, on CPUs that make each address in several instructions.
//!
//! A compiler may make a table's address far from the jump, so values are followed back along the
//! function's branches.

use std::collections::{HashMap, HashSet, VecDeque};

use super::patches::{Decoded, Flow, Instruction, Role, Table};
use super::{Operand, Operation, Register, Step};

/// The most instructions that make one constant, with the copies of it.
const LONGEST_CONSTANT: u32 = 5;

/// What an instruction does to registers, in its delay slot if it has one.
#[derive(Default)]
pub struct Action {
    pub steps: Vec<Step>,
    /// The steps are annulled unless its branch is taken.
    pub only_if_taken: bool,
    /// The register that an indirect jump goes by.
    pub jumps_by: Option<Register>,
}

pub struct Machine {
    pub pointer_bytes: u8,
    pub stack_pointer: Register,
    /// A register that has one value throughout the program.
    pub global_pointer: Option<(Register, u64)>,
}

/// An instruction's index, and a step's among its own.
type Place = (usize, usize);

/// Adds the tables, cases and mentions of `decoded`, which has one of `actions` for each
/// instruction. A jump that is made within a stack frame is no tail call, and becomes fixed.
pub fn explain(decoded: &mut Decoded, actions: &[Action], machine: &Machine) {
    decoded.mentions = mentions(actions, machine);
    if actions.iter().all(|action| action.jumps_by.is_none()) {
        return;
    }
    let instructions = decoded.instructions.clone();
    let flow = Dataflow::new(&instructions, actions, machine);
    for (index, action) in actions.iter().enumerate() {
        let Some(register) = action.jumps_by else {
            continue;
        };
        flow.add_targets(decoded, index, register);
        if flow.is_in_frame(index) {
            decoded.instructions[index].role = Role::Fixed;
        }
    }
}

impl Machine {
    fn add(&self, one: u64, other: u64) -> u64 {
        one.wrapping_add(other) & u64::MAX >> (64 - 8 * self.pointer_bytes)
    }
}

fn destination(step: Step) -> Option<Register> {
    match step {
        Step::Compute { to, .. } | Step::Load { to, .. } => Some(to),
        Step::Store { .. } | Step::Call => None,
    }
}

/// What a step adds up. An `or` fills in the low bits of an address, or copies one.
fn terms(step: Step) -> Option<[Operand; 2]> {
    match step {
        Step::Compute {
            operation: Operation::Add | Operation::Or,
            left,
            right,
            ..
        } => Some([left, right]),
        _ => None,
    }
}

/// The constants that are completed from upper bits, as the code reads from top to bottom.
fn mentions(actions: &[Action], machine: &Machine) -> Vec<u64> {
    let (mut upper_bits, mut found) = (HashMap::new(), Vec::new());
    for &step in actions.iter().flat_map(|action| &action.steps) {
        let Some(to) = destination(step) else {
            continue;
        };
        match terms(step) {
            Some([Operand::Number(upper), Operand::Number(0)]) => {
                upper_bits.insert(to, upper as u64);
                continue;
            }
            Some([Operand::Register(from), Operand::Number(low)]) if to != super::SCRATCH => {
                let upper = upper_bits.get(&from);
                found.extend(upper.map(|&upper| machine.add(upper, low as u64)));
            }
            _ => {}
        }
        upper_bits.remove(&to);
    }
    found
}

struct Dataflow<'a> {
    actions: &'a [Action],
    machine: &'a Machine,
    /// For each instruction, those that can run just before it, and whether their steps then do.
    predecessors: Vec<Vec<(usize, bool)>>,
}

impl<'a> Dataflow<'a> {
    fn new(instructions: &[Instruction], actions: &'a [Action], machine: &'a Machine) -> Self {
        let mut predecessors = vec![Vec::new(); instructions.len()];
        let mut indirect = Vec::new();
        for (index, instruction) in instructions.iter().enumerate() {
            if instruction.goes_on() && index + 1 < instructions.len() {
                predecessors[index + 1].push((index, !actions[index].only_if_taken));
            }
            if let Flow::Jump(target) = instruction.flow
                && let Ok(target) = instructions.binary_search_by_key(&target, |each| each.address)
            {
                predecessors[target].push((index, true));
            }
            indirect.extend(actions[index].jumps_by.map(|_| (index, true)));
        }
        // What nothing else leads to is a case of some switch.
        for case in predecessors.iter_mut().skip(1) {
            if case.is_empty() {
                case.clone_from(&indirect);
            }
        }
        Self {
            actions,
            machine,
            predecessors,
        }
    }

    /// The steps that may have been the last to set `register` before `place`, nearest first.
    /// `None` stands for the function's caller.
    fn origins(&self, register: Register, place: Place) -> impl Iterator<Item = Option<Place>> {
        let (mut waiting, mut seen) = (VecDeque::from([place]), HashSet::new());
        std::iter::from_fn(move || {
            loop {
                let (index, end) = waiting.pop_front()?;
                let mut steps = self.actions[index].steps[..end].iter();
                if let Some(step) = steps.rposition(|&step| destination(step) == Some(register)) {
                    return Some(Some((index, step)));
                }
                for &(before, runs) in &self.predecessors[index] {
                    let end = self.actions[before].steps.len() * usize::from(runs);
                    waiting.extend(seen.insert((before, end)).then_some((before, end)));
                }
                if index == 0 {
                    return Some(None);
                }
            }
        })
    }

    /// The steps that may have made `operand`, with their places.
    fn makers(&self, operand: Operand, place: Place) -> impl Iterator<Item = (Step, Place)> {
        let register = match operand {
            Operand::Register(register) => Some(register),
            Operand::Number(_) => None,
        };
        let origins = register
            .into_iter()
            .flat_map(move |register| self.origins(register, place));
        let places = origins.flatten();
        places.map(|place| (self.actions[place.0].steps[place.1], place))
    }

    /// The makers of a register, or of its original if it is a copy: some CPUs jump by only one.
    fn sources(&self, register: Register, place: Place) -> Vec<(Step, Place)> {
        let mut found = Vec::new();
        for (step, place) in self.makers(register.into(), place) {
            match terms(step) {
                Some([original @ Operand::Register(_), Operand::Number(0)]) => {
                    found.extend(self.makers(original, place))
                }
                _ => found.push((step, place)),
            }
        }
        found
    }

    /// A table's address is the same on every path, so the shortest path will do.
    fn constant(&self, operand: Operand, place: Place, depth: u32) -> Option<u64> {
        match (operand, self.machine.global_pointer) {
            (Operand::Number(number), _) => Some(self.machine.add(0, number as u64)),
            (Operand::Register(register), Some((global, value))) if register == global => {
                Some(value)
            }
            _ => {
                let (step, place) = self.makers(operand, place).next()?;
                self.sum(terms(step)?, place, depth.checked_sub(1)?)
            }
        }
    }

    fn sum(&self, [left, right]: [Operand; 2], place: Place, depth: u32) -> Option<u64> {
        let right = self.constant(right, place, depth)?;
        Some(self.machine.add(self.constant(left, place, depth)?, right))
    }

    /// The tables from which `step` may load, and the size of their entries.
    fn tables(&self, step: Step, place: Place) -> Vec<(u64, u8)> {
        let Step::Load {
            bytes,
            base,
            offset,
            ..
        } = step
        else {
            return Vec::new();
        };
        let mut starts = Vec::new();
        for (step, place) in self.makers(base, place) {
            let Some(terms) = terms(step) else { continue };
            match self.sum(terms, place, LONGEST_CONSTANT) {
                Some(address) => starts.push(address),
                // One of the terms is the index.
                None => {
                    let registers = terms
                        .into_iter()
                        .filter(|term| matches!(term, Operand::Register(_)));
                    starts.extend(
                        registers.filter_map(|term| self.constant(term, place, LONGEST_CONSTANT)),
                    );
                }
            }
        }
        let table = |start| (self.machine.add(start, offset as u64), bytes);
        starts.into_iter().map(table).collect()
    }

    fn add_targets(&self, decoded: &mut Decoded, index: usize, register: Register) {
        let jump = decoded.instructions[index].address;
        let mut add_tables = |step, place, base: Option<u64>| {
            for (address, bytes) in self.tables(step, place) {
                let base = match (bytes, base) {
                    (_, None) if bytes == self.machine.pointer_bytes => None,
                    (4, base) => base.or(Some(0)),
                    _ => continue,
                };
                decoded.tables.push(Table {
                    jump,
                    address,
                    base,
                });
            }
        };
        for (step, place) in self.sources(register, (index, 0)) {
            add_tables(step, place, None);
            let Some([left, right]) = terms(step) else {
                continue;
            };
            let label = self.sum([left, right], place, LONGEST_CONSTANT);
            decoded.cases.extend(label.map(|label| (jump, label)));
            for (entry, base) in [(left, right), (right, left)] {
                let Some(base) = self.constant(base, place, LONGEST_CONSTANT) else {
                    continue;
                };
                for (step, place) in self.makers(entry, place) {
                    add_tables(step, place, Some(base).filter(|&base| base != 0));
                }
            }
        }
    }

    /// Whether the stack has last grown, on every path through this instruction.
    fn is_in_frame(&self, index: usize) -> bool {
        let stack = self.machine.stack_pointer;
        let mut origins = self
            .origins(stack, (index, self.actions[index].steps.len()))
            .peekable();
        let grows = |(index, step): Place| {
            matches!(terms(self.actions[index].steps[step]),
                Some([Operand::Register(from), Operand::Number(..0)]) if from == stack)
        };
        origins.peek().is_some() && origins.all(|origin| origin.is_some_and(grows))
    }
}
