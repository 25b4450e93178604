//! Runs a function's first instructions, to learn where they put what it was given.

use std::collections::BTreeSet;

use object::ObjectSection;

use super::machine::{Base, Byte, Content, Machine, Origin, State, Word};
use crate::arch::{Conditions, Cpu, Operand, Register, SCRATCH, Step, Steps};

/// No prologue is longer, and a run that goes on learns little.
const MOST_INSTRUCTIONS: usize = 300;

/// A function in an image.
#[derive(Clone, Copy)]
pub struct Body<'a> {
    pub cpu: &'a Cpu,
    /// Its symbol's value, which also names its instruction set.
    pub value: u64,
    pub bytes: &'a [u8],
}

impl<'a> Body<'a> {
    /// It has no bytes if none of `sections` holds it.
    pub fn in_sections(
        cpu: &'a Cpu,
        value: u64,
        size: u64,
        sections: &[object::Section<'a, '_>],
    ) -> Self {
        let start = cpu.code_address(value);
        let bytes = (sections.iter()).find_map(|section| section.data_range(start, size).ok()?);
        Self {
            cpu,
            value,
            bytes: bytes.unwrap_or_default(),
        }
    }

    pub fn start(&self) -> u64 {
        self.cpu.code_address(self.value)
    }

    fn from(&self, address: u64) -> Option<&[u8]> {
        (self.bytes).get(usize::try_from(address.checked_sub(self.start())?).ok()?..)
    }

    /// Whether the straight path from its start reads what one of the registers holds there.
    pub fn reads(&self, registers: &[Register]) -> bool {
        let mut alive: BTreeSet<Register> = registers.iter().copied().collect();
        let mut is_read = false;
        self.walk(self.start(), Conditions::Either, |_, steps| {
            for step in steps {
                let (reads, written) = uses(step);
                is_read |= reads
                    .iter()
                    .flatten()
                    .any(|register| alive.contains(register));
                alive.retain(|&register| Some(register) != written);
            }
            !is_read && !alive.is_empty()
        });
        is_read
    }

    /// Gives `visit` the address and steps of each instruction on the straight path from `address`,
    /// until it says to stop.
    pub fn walk(
        &self,
        mut address: u64,
        conditions: Conditions,
        mut visit: impl FnMut(u64, &[Step]) -> bool,
    ) {
        let mut steps = Steps(Vec::new(), conditions);
        for _ in 0..MOST_INSTRUCTIONS {
            let Some(code) = self.from(address) else {
                return;
            };
            steps.0.clear();
            let mode = self.value - self.start();
            let length = self.cpu.step(code, address | mode, &mut steps);
            match (visit(address, &steps.0), length) {
                (true, Some(length)) => address += length,
                _ => return,
            }
        }
    }
}

/// The registers that a step reads, and the one that it writes.
fn uses(step: &Step) -> ([Option<Register>; 2], Option<Register>) {
    let register = |operand| match operand {
        Operand::Register(register) => Some(register),
        Operand::Number(_) => None,
    };
    match *step {
        Step::Compute {
            to, left, right, ..
        } => ([left, right].map(register), Some(to)),
        Step::Load { to, base, .. } => ([register(base), None], Some(to)),
        Step::Store { from, base, .. } => ([from, base].map(register), None),
        Step::Call => ([None; 2], None),
    }
}

/// How far the stack pointer is known after the prologue.
#[derive(Clone, Copy, PartialEq)]
enum Frame {
    Growing,
    Made(Content),
    /// It moved for a call's arguments, perhaps before it was seen at rest.
    Unsettled,
}

pub struct Run<'a> {
    machine: Machine<'a>,
    body: Body<'a>,
    pub now: State,
    /// What was first written to each place, saved registers aside.
    pub first: State,
    /// The registers whose first content has not been read, as after a register window has turned.
    unread: BTreeSet<Register>,
    frame: Frame,
}

impl<'a> Run<'a> {
    /// As far as it can be followed.
    pub fn whole(machine: Machine<'a>, body: Body<'a>) -> Self {
        Self::up_to(machine, body, None).0
    }

    /// The run up to the instruction at `end`, and whether it got there.
    pub fn up_to(machine: Machine<'a>, body: Body<'a>, end: Option<u64>) -> (Self, bool) {
        let mut run = Self {
            machine,
            body,
            now: State::default(),
            first: State::default(),
            unread: BTreeSet::new(),
            frame: Frame::Growing,
        };
        let mut has_arrived = false;
        body.walk(body.start(), Conditions::EndTheRun, |address, steps| {
            has_arrived = Some(address) == end;
            if !has_arrived {
                run.execute(steps);
            }
            !has_arrived
        });
        (run, has_arrived)
    }

    /// What DWARF means by a register that it names for all of the function.
    pub fn settled(&self, register: Register) -> Content {
        match self.frame {
            _ if register != self.machine.places.stack_pointer => self.first.register(register),
            Frame::Made(content) => content,
            Frame::Growing | Frame::Unsettled => Content::UNKNOWN,
        }
    }

    /// Whether this is what a register held that carries no argument, and so is only being saved.
    fn is_saved(&self, content: &Content) -> bool {
        let places = self.machine.places;
        matches!(self.machine.as_address(content), Some((Base::Given(Word::Register(register)), 0))
            if !places.is_argument(register) && register != places.stack_pointer)
    }

    fn operand(&self, operand: Operand) -> Content {
        match operand {
            Operand::Register(register) => self.now.register(register),
            Operand::Number(number) => Content::number(number.into()),
        }
    }

    fn execute(&mut self, steps: &[Step]) {
        let places = self.machine.places;
        let is_push = (steps.iter())
            .any(|step| matches!(step, Step::Compute { to, .. } if *to == places.stack_pointer));
        let pushed = steps.iter().filter_map(|step| match step {
            Step::Store { from, .. } if is_push => Some(self.is_saved(&self.operand(*from))),
            _ => None,
        });
        let (saves, passes) = pushed.fold((false, false), |(saves, passes), is_saved| {
            (saves || is_saved, passes || !is_saved)
        });
        if passes && places.pushes_arguments {
            self.frame = Frame::Unsettled;
        }
        // To make room, compilers push argument registers along with those that they save.
        let is_spill = !is_push || !saves && !places.pushes_arguments;
        for step in steps {
            for read in uses(step).0.iter().flatten() {
                self.unread.remove(read);
            }
            let uses_frame = match *step {
                Step::Compute {
                    to,
                    operation,
                    left,
                    right,
                } => {
                    let (left, right) = (self.operand(left), self.operand(right));
                    self.write(to, self.machine.compute(operation, &left, &right));
                    false
                }
                Step::Load {
                    to,
                    bytes,
                    base,
                    offset,
                } => self.load(to, bytes.into(), self.operand(base), offset),
                Step::Store {
                    from,
                    bytes,
                    base,
                    offset,
                } => {
                    let (content, base) = (self.operand(from), self.operand(base));
                    self.store(&content, bytes.into(), (base, offset), is_spill)
                }
                Step::Call => true,
            };
            if uses_frame && !is_push && self.frame == Frame::Growing {
                self.frame = Frame::Made(self.now.register(places.stack_pointer));
            }
        }
    }

    fn write(&mut self, register: Register, content: Content) {
        self.now.registers.insert(register, content);
        if register == SCRATCH || self.is_saved(&content) {
            return;
        }
        // What is overwritten by an argument before it is read was no variable's value.
        let is_argument = matches!(self.machine.as_address(&content), Some((Base::Given(_), 0)));
        if !self.first.registers.contains_key(&register)
            || is_argument && self.unread.contains(&register)
        {
            self.first.registers.insert(register, content);
            self.unread.insert(register);
        }
    }

    /// Says whether it read the stack.
    fn load(&mut self, to: Register, size: usize, base: Content, offset: i64) -> bool {
        let address = self.machine.as_address(&base);
        // A large frame's size is a literal among the code.
        let literal = (self.machine.as_number(&base))
            .map(|base| {
                base.wrapping_add(offset) as u64 & (u64::MAX >> (64 - 8 * self.machine.word))
            })
            .and_then(|address| self.body.from(address)?.get(..size));
        let content = self.machine.gather(size, |at| match (address, literal) {
            (Some((base, start)), _) => {
                let place = start.wrapping_add(offset).wrapping_add(at);
                let written = self.now.memory.get(&(base, place)).copied();
                written.unwrap_or_else(|| self.machine.given_memory(base, place))
            }
            (None, Some(literal)) => Origin::Constant(literal[at as usize]).into(),
            (None, None) => Byte::default(),
        });
        self.write(to, content);
        address.is_some_and(|(base, _)| self.machine.is_in_frame(base))
    }

    /// Says whether it put more on the stack than a saved register.
    fn store(
        &mut self,
        content: &Content,
        size: usize,
        (base, offset): (Content, i64),
        is_spill: bool,
    ) -> bool {
        let Some((base, start)) = self.machine.as_address(&base) else {
            return false;
        };
        let is_spill = is_spill && self.machine.is_in_frame(base) && !self.is_saved(content);
        for at in 0..size {
            let place = (base, start.wrapping_add(offset).wrapping_add(at as i64));
            let byte = content.byte(self.machine.significance(at, size));
            self.now.memory.insert(place, byte.unwrap_or_default());
            if is_spill {
                (self.first.memory.entry(place)).or_insert(byte.unwrap_or_default());
            }
        }
        is_spill
    }
}
