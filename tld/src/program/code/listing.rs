//! The instructions of an image, decoded as they are reached.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use object::{Object, ObjectSection, SectionIndex, elf};

use crate::arch::patches::{Flow, Instruction, InstructionSet, Role};
use crate::arch::{Conditions, Step, Steps};
use crate::program::code::{Code, Routine};
use crate::program::elf::has_flag;

/// How much is decoded at once. Data among hand-written code makes a whole routine fail.
const WINDOWS: [u64; 4] = [64, 8, 4, 2];

pub struct Listing<'a> {
    pub image: &'a Code<'a>,
    sets: Vec<Box<dyn InstructionSet>>,
    decoded: RefCell<HashMap<u64, Instruction>>,
    returning: RefCell<HashMap<u64, bool>>,
    /// The executable sections.
    sections: Vec<(SectionIndex, Range<u64>)>,
}

impl<'a> Listing<'a> {
    pub fn new(image: &'a Code<'a>) -> Self {
        let sets = image
            .cpu
            .patching()
            .map(|patching| patching.instruction_sets(&image.elf));
        Self {
            image,
            sets: sets.unwrap_or_default(),
            decoded: RefCell::default(),
            returning: RefCell::default(),
            sections: (image.elf.sections())
                .filter(|section| has_flag(section, elf::SHF_EXECINSTR))
                .map(|section| {
                    (
                        section.index(),
                        section.address()..section.address().saturating_add(section.size()),
                    )
                })
                .collect(),
        }
    }

    /// All names of the routine that holds this address.
    pub fn routines_at(&self, value: u64) -> &'a [Routine<'a>] {
        let address = self.image.cpu.code_address(value);
        let routine = self
            .section_at(address)
            .and_then(|(section, _)| self.image.last_before(section, address));
        routine.map_or(&[], |routine| {
            self.image.starting_at(routine.section, routine.range.start)
        })
    }

    /// Whether a symbol says that a function starts here.
    pub fn starts_function(&self, address: u64) -> bool {
        self.routines_at(address)
            .iter()
            .any(|routine| routine.range.start == address && !routine.is_label)
    }

    /// False if all ways through a function end in a loop, or in a call that is its last instruction.
    pub fn may_return(&self, function: u64) -> bool {
        let (mut pending, mut seen) = (vec![function], HashSet::new());
        let search = || {
            while let Some(address) = pending.pop() {
                let Some((instruction, _)) =
                    seen.insert(address).then(|| self.at(address)).flatten()
                else {
                    continue;
                };
                match instruction.flow {
                    Flow::Return | Flow::Indirect | Flow::Odd => return true,
                    Flow::Jump(target) => pending.push(target),
                    Flow::Next | Flow::Call(_) | Flow::Trap => {}
                }
                pending.extend(self.after(&instruction));
            }
            seen.len() == 1
        };
        *self
            .returning
            .borrow_mut()
            .entry(function)
            .or_insert_with(search)
    }

    /// The instruction that can run next without a jump.
    pub fn after(&self, instruction: &Instruction) -> Option<u64> {
        // A call that ends a function does not return, and a trap may be a call for the system.
        let is_last = (instruction.flow != Flow::Next || instruction.role == Role::Padding)
            && self.starts_function(instruction.end());
        let goes_on = instruction.goes_on() || instruction.flow == Flow::Trap;
        (goes_on && !is_last).then(|| instruction.end())
    }

    /// The instruction at an address, and what it does.
    pub fn at(&self, address: u64) -> Option<(Instruction, Vec<Step>)> {
        let (section, end) = self.section_at(address)?;
        let window = |size: u64| {
            self.image
                .text(section, &(address..end.min(address.saturating_add(size))))
        };
        let cpu = self.image.cpu;
        window(0)
            .state_at(address)
            .is_none_or(|state| state != b'd')
            .then_some(())?;
        let mode = window(0).mode_at(address, cpu.encoding());
        let mut decoded = self.decoded.borrow_mut();
        if !decoded.contains_key(&address) {
            let set = self.sets.iter().find(|set| set.claims(address | mode))?;
            let found = WINDOWS
                .into_iter()
                .find_map(|size| set.decode(&window(size)).ok())?;
            for instruction in found.instructions {
                decoded.entry(instruction.address).or_insert(instruction);
            }
        }
        let instruction = *decoded.get(&address)?;
        let (bytes, mut steps) = (
            window(instruction.size.into()).bytes,
            Steps(Vec::new(), Conditions::Hold),
        );
        // It may be several that belong together, such as a branch and its delay slot.
        let mut offset = 0;
        while let Some(rest) = bytes.get(offset as usize..).filter(|rest| !rest.is_empty()) {
            let length = cpu.step(rest, (address + offset) | mode, &mut steps);
            offset += match (cpu.encoding().delay_slot, length) {
                _ if steps.0.contains(&Step::Call) => break,
                (0, None) => break,
                (0, Some(length)) => length,
                (slot, _) => slot,
            };
        }
        Some((instruction, steps.0))
    }

    /// A constant among the code.
    pub fn word_at(&self, address: u64) -> Option<i64> {
        let (section, _) = self.section_at(address)?;
        let text = self.image.text(section, &(address..address + 4));
        let word = *text.bytes.first_chunk()?;
        Some(match self.image.cpu.big_endian {
            true => i32::from_be_bytes(word).into(),
            false => i32::from_le_bytes(word).into(),
        })
    }

    /// The executable section that holds an address, and its end.
    fn section_at(&self, address: u64) -> Option<(SectionIndex, u64)> {
        let mut sections = self.sections.iter();
        sections
            .find(|(_, range)| range.contains(&address))
            .map(|(index, range)| (*index, range.end))
    }
}
