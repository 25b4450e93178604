//! How far some routines of an image can take the stack, by following all their instructions.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Code;
use super::listing::Listing;
use crate::arch::patches::{Flow, Instruction};
use crate::arch::{Conditions, Cpu, Operand, Operation, Register, Step, Steps, TARGET};

/// Code that comes to one instruction ever deeper is pushing in a loop.
const MOST_VISITS: u32 = 64;

/// In bytes below the stack pointer at a routine's entry.
#[derive(Clone, Debug, Default)]
pub struct Depth {
    pub deepest: u64,
    /// The same without what runs on another stack, where the CPU has one.
    pub own: u64,
    /// Where it stands during a call of a traced function.
    pub held: u64,
    /// A routine that could not be followed, so that these may be too small.
    pub lost_in: Option<String>,
}

impl Depth {
    /// Adds a routine that is entered at the depth `at`.
    pub fn include(&mut self, at: u64, callee: &Self) {
        self.deepest = self.deepest.max(at + callee.deepest);
        self.own = self.own.max(at + callee.own);
        if callee.held > 0 {
            self.held = self.held.max(at + callee.held);
        }
        self.lost_in = self.lost_in.take().or_else(|| callee.lost_in.clone());
    }
}

/// What the link knows of its routines, each by the address of its code.
#[derive(Default)]
pub struct Roles {
    /// Those that it has added. An indirect jump in one is a `switch` or a return.
    pub ours: HashSet<u64>,
    pub shims: HashSet<u64>,
    /// What a shim calls for the program, whose stack is not tracing's.
    pub traced: HashSet<u64>,
    /// From these on, a task's stack is left alone.
    pub asides: HashSet<u64>,
    /// The most that one of ours takes at once where the amount is not a constant.
    pub most_allocated: u64,
}

pub struct Stacks<'a> {
    listing: Listing<'a>,
    roles: Roles,
    /// `None` while a routine is being followed.
    known: HashMap<u64, Option<Depth>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Value {
    Number(i64),
    /// No lower than this, from the stack pointer at the entry.
    Stack(i64),
    /// The same, on its way to being rounded down by two shifts.
    Shifted(i64),
}

#[derive(Clone, PartialEq, Eq)]
struct State {
    stack_pointer: Register,
    registers: BTreeMap<Register, Value>,
}

impl<'a> Stacks<'a> {
    pub fn new(image: &'a Code<'a>, roles: Roles) -> Self {
        Self {
            listing: Listing::new(image),
            roles,
            known: HashMap::new(),
        }
    }

    /// That of the code at `start`, with all that it calls.
    pub fn depth(&mut self, start: u64) -> Depth {
        if let Some(known) = self.known.get(&start) {
            return known.clone().unwrap_or_else(|| self.lost(start));
        }
        self.known.insert(start, None);
        let mut depth = self.follow(start).unwrap_or_else(|| self.lost(start));
        if self.roles.asides.contains(&start) {
            depth.own = 0;
        }
        self.known.insert(start, Some(depth.clone()));
        depth
    }

    fn lost(&self, address: u64) -> Depth {
        let routine = self.listing.routines_at(address).first();
        Depth {
            lost_in: Some(routine.map_or(format!("{address:#x}"), |it| it.name.into())),
            ..Depth::default()
        }
    }

    fn follow(&mut self, start: u64) -> Option<Depth> {
        let range = self.listing.routines_at(start).first()?.range.clone();
        let is_ours = self.roles.ours.contains(&range.start);
        let allocated = is_ours.then_some(self.roles.most_allocated as i64);
        self.listing.at(start)?;
        let mut pending = vec![(start, State::at_entry(self.listing.image.cpu)?)];
        let (mut depth, mut seen) = (Depth::default(), HashMap::<u64, (State, u32)>::new());
        while let Some((address, mut before)) = pending.pop() {
            let mut visits = 0;
            if let Some((earlier, earlier_visits)) = seen.get(&address) {
                before.merge(earlier);
                if before == *earlier {
                    continue;
                }
                visits = Some(earlier_visits + 1).filter(|&it| it < MOST_VISITS)?;
            }
            seen.insert(address, (before.clone(), visits));
            let Some((instruction, steps)) = self.listing.at(address) else {
                // A table follows the call of a routine that jumps by it.
                pending.extend(self.cases(address, range.end, &before));
                continue;
            };
            let mut after = before.clone();
            let is_leaving = matches!(instruction.flow, Flow::Return | Flow::Indirect | Flow::Odd);
            (after.run(&steps, allocated, |at| self.listing.word_at(at)))
                .or(is_leaving.then_some(()))?;
            let mut leads_to = None;
            let target = after.take_target(self.listing.image.cpu);
            let flow = match (instruction.flow, target) {
                (Flow::Call(None), _) => Flow::Call(target),
                (Flow::Indirect, Some(target)) => Flow::Jump(target),
                (flow, _) => flow,
            };
            let mut next = after.clone();
            match flow {
                Flow::Call(Some(target)) => {
                    self.enter(&mut depth, start, target, before.depth());
                    next.return_to(&before);
                }
                Flow::Jump(target) => leads_to = Some(target),
                Flow::Indirect | Flow::Odd if is_ours => {
                    pending.extend(self.cases(instruction.end(), range.end, &after));
                }
                Flow::Call(None) | Flow::Indirect | Flow::Odd => {
                    depth.include(0, &self.lost(start))
                }
                Flow::Next | Flow::Return | Flow::Trap => {}
            }
            if instruction.condition.is_some() {
                next.merge(&before);
            }
            depth.include(next.depth(), &Depth::default());
            let following = self.listing.after(&instruction).map(|it| (it, next));
            for (target, state) in following.into_iter().chain(leads_to.map(|it| (it, after))) {
                match target != start && self.listing.starts_function(target) {
                    true => self.enter(&mut depth, start, target, state.depth()),
                    false => pending.push((target, state)),
                }
            }
        }
        Some(depth)
    }

    /// Adds a call or a jump from the routine `from`, which is `at` that depth.
    fn enter(&mut self, depth: &mut Depth, from: u64, to: u64, at: u64) {
        if self.roles.shims.contains(&from) && self.roles.traced.contains(&to) {
            depth.held = depth.held.max(at);
        } else {
            depth.include(at, &self.depth(to));
        }
    }

    /// Where a `switch` may lead, of the code from `start` to `end`: to whatever nothing jumps or runs into.
    fn cases(&self, start: u64, end: u64, state: &State) -> Vec<(u64, State)> {
        let (mut address, mut all) = (start, Vec::<Instruction>::new());
        while address < end {
            let instruction = self.listing.at(address).map(|(it, _)| it);
            address = instruction.map_or(address + 2, |it| it.end());
            all.extend(instruction);
        }
        let run_into = all.iter().filter(|it| it.goes_on());
        let run_into: HashSet<_> = run_into.map(Instruction::end).collect();
        let starts = all.iter().map(|it| it.address);
        let starts = starts.filter(|it| !run_into.contains(it));
        starts.map(|it| (it, state.clone())).collect()
    }
}

/// How far straight code has taken the stack when it first calls or jumps. `mode` is as in a symbol's value.
pub fn frame_of(code: &[u8], mode: u64, cpu: &Cpu) -> Option<u64> {
    let (mut steps, mut offset) = (Steps(Vec::new(), Conditions::Hold), 0);
    while let Some(length) = cpu.step(code.get(offset as usize..)?, offset | mode, &mut steps) {
        offset += length;
    }
    let mut state = State::at_entry(cpu)?;
    state.run(&steps.0, None, |_| None)?;
    Some(state.depth())
}

impl State {
    fn at_entry(cpu: &Cpu) -> Option<Self> {
        let stack_pointer = cpu.places()?.stack_pointer;
        Some(Self {
            stack_pointer,
            registers: [(stack_pointer, Value::Stack(0))].into(),
        })
    }

    fn depth(&self) -> u64 {
        match self.registers[&self.stack_pointer] {
            Value::Stack(offset) if offset < 0 => offset.unsigned_abs(),
            _ => 0,
        }
    }

    /// Keeps what holds on both ways, and the deeper stack.
    fn merge(&mut self, other: &Self) {
        let deeper = if other.depth() >= self.depth() {
            other
        } else {
            &*self
        };
        let stack = deeper.registers[&self.stack_pointer];
        (self.registers).retain(|register, value| other.registers.get(register) == Some(value));
        self.registers.insert(self.stack_pointer, stack);
    }

    /// A callee keeps the stack, and so any register that is still needed for it.
    fn return_to(&mut self, before: &Self) {
        (self.registers).retain(|_, value| matches!(value, Value::Stack(_)));
        let stack = before.registers[&self.stack_pointer];
        self.registers.insert(self.stack_pointer, stack);
    }

    /// Where the last instruction leads, if it jumps or calls through a register that holds a constant.
    fn take_target(&mut self, cpu: &Cpu) -> Option<u64> {
        let Value::Number(target) = self.registers.remove(&TARGET)? else {
            return None;
        };
        let address = target as u64 & u64::MAX >> (64 - 8 * cpu.pointer_size());
        Some(cpu.code_address(address))
    }

    fn get(&self, operand: Operand) -> Option<Value> {
        match operand {
            Operand::Number(number) => Some(Value::Number(number)),
            Operand::Register(register) => self.registers.get(&register).copied(),
        }
    }

    /// `None` if the stack pointer gets a value that cannot be told.
    fn run(
        &mut self,
        steps: &[Step],
        allocated: Option<i64>,
        word_at: impl Fn(u64) -> Option<i64>,
    ) -> Option<()> {
        for step in steps {
            let (to, value) = match *step {
                Step::Compute {
                    to,
                    operation,
                    left,
                    right,
                } => {
                    let value = compute(operation, self.get(left), self.get(right), allocated);
                    (to, value)
                }
                // An epilogue that goes back up a chain of frames.
                Step::Load { to, .. } if to == self.stack_pointer => continue,
                Step::Load {
                    to,
                    bytes: 4,
                    base: Operand::Number(base),
                    offset,
                } => (to, word_at((base + offset) as u64).map(Value::Number)),
                Step::Load { to, .. } => (to, None),
                Step::Store { .. } | Step::Call => continue,
            };
            match value {
                Some(value @ Value::Stack(_)) => _ = self.registers.insert(to, value),
                _ if to == self.stack_pointer => return None,
                Some(value) => _ = self.registers.insert(to, value),
                None => _ = self.registers.remove(&to),
            }
        }
        Some(())
    }
}

fn compute(
    operation: Operation,
    left: Option<Value>,
    right: Option<Value>,
    allocated: Option<i64>,
) -> Option<Value> {
    use Operation::*;
    use Value::*;
    // The stack pointer is always a multiple of four.
    let rounded = |offset: i64, unit: i64| Stack(offset - (unit - 4).max(0));
    Some(match (operation, left, right) {
        (Add, Some(Number(a)), Some(Number(b))) => Number(a.wrapping_add(b)),
        (Subtract, Some(Number(a)), Some(Number(b))) => Number(a.wrapping_sub(b)),
        (Or, Some(Number(a)), Some(Number(b))) => Number(a | b),
        (And, Some(Number(a)), Some(Number(b))) => Number(a & b),
        (ShiftLeft, Some(Number(a)), Some(Number(b @ 0..32))) => Number((a << b) as i32 as i64),
        (Add, Some(Stack(a)), Some(Number(b))) | (Add, Some(Number(b)), Some(Stack(a))) => {
            Stack(a + i64::from(b as i32))
        }
        (Subtract, Some(Stack(a)), Some(Number(b))) => Stack(a - i64::from(b as i32)),
        (Or, Some(Stack(a)), Some(Number(0))) | (Or, Some(Number(0)), Some(Stack(a))) => Stack(a),
        (Add | Subtract, Some(Stack(a)), None) => Stack(a - allocated?),
        (And, Some(Stack(a)), Some(Number(mask @ -4096..0))) => rounded(a, -mask),
        (ShiftRight, Some(Stack(a)), Some(Number(_))) => Shifted(a),
        (ShiftLeft, Some(Shifted(a)), Some(Number(bits @ 0..12))) => rounded(a, 1 << bits),
        (Add, Some(Shifted(a)), Some(Number(0))) => Shifted(a),
        _ => return None,
    })
}
