//! Where control enters a function's instructions, and where it leaves them.

use std::collections::BTreeSet;
use std::ops::Range;

use super::image::Image;
use super::{Doubt, unwinding};
use crate::arch::patches::{Decoded, Flow, Instruction, Role, Table};

/// What the rest of the image shows of the inside of a function.
#[derive(Default)]
pub struct Outside {
    /// Where other code, or an exception, comes in.
    pub entries: Vec<u64>,
    pub has_unknown_entries: bool,
    /// A jump of its own to code that has no symbol, and so may come back anywhere.
    pub stray_jump: Option<u64>,
    /// Places that something may refer to.
    pub labels: Vec<u64>,
    /// Neighbours in a table that both point into it.
    pub pointers: Vec<[u64; 2]>,
    /// A function whose calls may end at this one's exits.
    pub shared_with: Option<String>,
    /// Another function lies within it.
    pub encloses: bool,
}

pub struct Body {
    /// In the order of their addresses, with the padding after each part.
    pub instructions: Vec<Instruction>,
    /// What is known of each of them.
    pub facts: Vec<Facts>,
    /// The index of the first instruction, or of the one after its landing pad.
    pub entry: usize,
    pub exits: Result<Vec<usize>, Doubt>,
    /// Some of its instructions are another function's too.
    pub encloses: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Facts {
    /// Something leads here that cannot be sent elsewhere.
    pub is_pinned: bool,
    /// One of the function's own direct jumps leads here.
    pub is_jumped_to: bool,
    /// It is padding that never runs.
    pub is_dead: bool,
    is_reached: bool,
}

impl Body {
    pub fn new(
        image: &Image<'_>,
        parts: &[Range<u64>],
        mut code: Decoded,
        outside: Outside,
    ) -> Result<Self, Doubt> {
        code.instructions.sort_by_key(|each| each.address);
        let mut body = Self {
            facts: vec![Facts::default(); code.instructions.len()],
            instructions: std::mem::take(&mut code.instructions),
            entry: 0,
            exits: Ok(Vec::new()),
            encloses: outside.encloses,
        };
        let mut walk = Walk {
            start: parts[0].start,
            parts,
            body: &mut body,
            switches: BTreeSet::new(),
        };
        let first = walk.index(walk.start)?;
        let mut roots = vec![first];
        for &address in &outside.entries {
            roots.push(walk.index(address)?);
        }
        roots.extend(walk.cases(image, &code));
        let loose = walk.loose_pointers(&code, &outside, &roots);
        walk.pin(roots.iter().chain(&loose).copied());
        let labels = outside
            .labels
            .iter()
            .filter_map(|&label| walk.index(label).ok());
        walk.pin(labels.collect::<Vec<_>>());
        walk.mark_jumps()?;
        if walk.indirect_jumps().next().is_some() {
            roots.extend(&loose);
        }
        walk.reach(roots);

        let unknown_jump = walk.unknown_jump(image, !loose.is_empty());
        let has_jumps = unknown_jump.is_some() || !walk.switches.is_empty();
        let has_lost_cases = (has_jumps && walk.has_unreached_code())
            || (unknown_jump.is_some() && loose.is_empty());
        if has_lost_cases || outside.has_unknown_entries || outside.stray_jump.is_some() {
            walk.distrust();
        }
        let unknown_jump = unknown_jump.or(outside.stray_jump);
        let exits = match (outside.shared_with, unknown_jump) {
            (Some(other), _) => Err(Doubt::SharesCode(other)),
            (_, Some(address)) => Err(Doubt::UnknownJump(walk.offset(address))),
            _ => walk.exits(),
        };
        body.exits = exits;
        body.entry = first + usize::from(body.instructions[first].role == Role::Landing);
        if body.entry > first && !body.follows(body.entry) {
            return Err(Doubt::RunsOn);
        }
        body.mark_dead_padding();
        Ok(body)
    }

    pub fn index_of(&self, address: u64) -> Option<usize> {
        let found = (self.instructions).binary_search_by_key(&address, |each| each.address);
        found.ok()
    }

    /// Whether there is such an instruction, straight after the one before it.
    pub fn follows(&self, index: usize) -> bool {
        let pair = index
            .checked_sub(1)
            .and_then(|before| self.instructions.get(before..=index));
        pair.is_some_and(|pair| pair[0].end() == pair[1].address)
    }

    pub fn is_fallen_into(&self, index: usize) -> bool {
        self.follows(index)
            && self.instructions[index - 1].goes_on()
            && !self.facts[index - 1].is_dead
    }

    fn mark_dead_padding(&mut self) {
        for index in 0..self.facts.len() {
            let facts = self.facts[index];
            self.facts[index].is_dead = self.instructions[index].role == Role::Padding
                && !(facts.is_pinned || facts.is_jumped_to)
                && self.follows(index)
                && !self.is_fallen_into(index);
        }
    }
}

struct Walk<'a> {
    start: u64,
    parts: &'a [Range<u64>],
    body: &'a mut Body,
    /// The jumps that are known to lead to cases of the function itself.
    switches: BTreeSet<u64>,
}

impl Walk<'_> {
    fn has(&self, address: u64) -> bool {
        self.parts.iter().any(|part| part.contains(&address))
    }

    /// From the start of the part that has it.
    fn offset(&self, address: u64) -> u64 {
        let part = self.parts.iter().find(|part| part.contains(&address));
        address.wrapping_sub(part.map_or(self.start, |part| part.start))
    }

    fn index(&self, address: u64) -> Result<usize, Doubt> {
        let index = self.body.index_of(address).filter(|_| self.has(address));
        let index = index.filter(|&index| !self.body.instructions[index].is_bound);
        index.ok_or_else(|| Doubt::Undecodable(self.offset(address)))
    }

    fn pin(&mut self, indices: impl IntoIterator<Item = usize>) {
        for index in indices {
            self.body.facts[index].is_pinned = true;
        }
    }

    /// Where its jump tables lead.
    fn cases(&mut self, image: &Image<'_>, code: &Decoded) -> Vec<usize> {
        let mut all = code.cases.clone();
        for &Table {
            jump,
            address,
            base,
        } in &code.tables
        {
            let size = base.map_or(image.cpu.pointer_size(), |_| 4);
            let entries = (address..)
                .step_by(size as usize)
                .map_while(|place| match base {
                    Some(base) => {
                        Some(base.wrapping_add_signed((image.number(place, 4)? as i32).into()))
                    }
                    None => image
                        .pointer(place)
                        .map(|value| image.cpu.code_address(value)),
                });
            // A case that cannot happen may lead to the end of the function.
            let is_end = |target: u64| self.parts.iter().any(|part| part.end == target);
            let is_case = |&target: &u64| self.index(target).is_ok() || is_end(target);
            all.extend(entries.take_while(is_case).map(|target| (jump, target)));
        }
        all.retain(|&(_, target)| target != self.start && self.index(target).is_ok());
        self.switches.extend(all.iter().map(|case| case.0));
        all.iter()
            .filter_map(|case| self.index(case.1).ok())
            .collect()
    }

    /// The instructions whose address is taken, other than by a known jump table.
    fn loose_pointers(&self, code: &Decoded, outside: &Outside, known: &[usize]) -> Vec<usize> {
        let mut loose = Vec::new();
        if self.indirect_jumps().next().is_some() {
            for pair in &outside.pointers {
                if let [Ok(one), Ok(other)] = pair.map(|pointer| self.index(pointer)) {
                    loose.extend([one, other]);
                }
            }
        }
        loose.extend(
            code.mentions
                .iter()
                .filter_map(|&address| self.index(address).ok()),
        );
        let known: BTreeSet<_> = known.iter().collect();
        loose.retain(|index| !known.contains(index));
        loose
    }

    /// Those that no known table explains.
    fn indirect_jumps(&self) -> impl Iterator<Item = &Instruction> {
        let instructions = self.body.instructions.iter();
        instructions
            .filter(|each| each.flow == Flow::Indirect && !self.switches.contains(&each.address))
    }

    fn mark_jumps(&mut self) -> Result<(), Doubt> {
        for index in 0..self.body.instructions.len() {
            match self.body.instructions[index].flow {
                Flow::Jump(target) if self.has(target) => {
                    let target = self.index(target)?;
                    self.body.facts[target].is_jumped_to = true;
                }
                Flow::Call(Some(target)) if self.has(target) => self.pin([self.index(target)?]),
                _ => {}
            }
        }
        Ok(())
    }

    fn reach(&mut self, mut waiting: Vec<usize>) {
        while let Some(index) = waiting.pop() {
            if std::mem::replace(&mut self.body.facts[index].is_reached, true) {
                continue;
            }
            let instruction = self.body.instructions[index];
            if instruction.goes_on() && self.body.follows(index + 1) {
                waiting.push(index + 1);
            }
            let target = super::functions::target(&instruction);
            waiting.extend(target.and_then(|target| self.index(target).ok()));
        }
    }

    fn has_unreached_code(&self) -> bool {
        let mut all = self.body.instructions.iter().zip(&self.body.facts);
        all.any(|(each, facts)| {
            !facts.is_reached && each.role != Role::Padding && each.flow != Flow::Trap
        })
    }

    /// An indirect jump that is not sure to stay in the function, nor to leave it.
    fn unknown_jump(&mut self, image: &Image<'_>, has_pointers: bool) -> Option<u64> {
        let may_stay = has_pointers || self.has_unreached_code();
        // A known table runs on into one that follows it, whose entries are then not loose.
        let has_cases = has_pointers || !self.switches.is_empty();
        let jumps: Vec<_> = self.indirect_jumps().copied().collect();
        for jump in jumps {
            match jump.role {
                Role::Fixed if has_cases => self.switches.insert(jump.address),
                Role::Plain if !may_stay => continue,
                // A function gives up its frame before a tail call.
                _ if has_pointers && unwinding::has_frame(image, self.start, jump.address) => {
                    self.switches.insert(jump.address)
                }
                _ => return Some(jump.address),
            };
        }
        None
    }

    /// Any instruction may be jumped to, so each can be replaced only by itself.
    fn distrust(&mut self) {
        for index in 0..self.body.instructions.len() {
            if self.has(self.body.instructions[index].address) {
                self.body.facts[index].is_pinned = true;
                self.body.facts[index].is_reached = true;
            }
        }
    }

    fn exits(&self) -> Result<Vec<usize>, Doubt> {
        let Body {
            instructions,
            facts,
            ..
        } = &*self.body;
        let has_landing = self
            .index(self.start)
            .is_ok_and(|first| instructions[first].role == Role::Landing);
        let (mut exits, mut may_go_on) = (Vec::new(), true);
        for (index, (instruction, facts)) in instructions.iter().zip(facts).enumerate() {
            let offset = || self.offset(instruction.address);
            let is_exit = match instruction.flow {
                Flow::Return => true,
                // A loop goes back to after a landing pad, so a jump to that is a new call.
                Flow::Jump(target) => !self.has(target) || (target == self.start && has_landing),
                Flow::Indirect => !self.switches.contains(&instruction.address),
                Flow::Odd => return Err(Doubt::OddExit(offset())),
                // The return of such a subroutine looks like the function's.
                Flow::Call(Some(target)) if target != self.start && self.has(target) => {
                    return Err(Doubt::OddExit(offset()));
                }
                Flow::Call(_) | Flow::Next | Flow::Trap => false,
            };
            match (is_exit, facts.is_reached) {
                (true, true) => exits.push(index),
                // Filling delay slots leaves dead returns behind. Data would not look so much like one.
                (true, false) if instruction.flow == Flow::Return && instruction.size >= 8 => {
                    exits.push(index);
                }
                // It may be data, or be reached in a way that is not known.
                (true, false) => return Err(Doubt::Undecodable(offset())),
                (false, _) => {}
            }
            // Only padding follows a call that does not return.
            if instruction.role != Role::Padding {
                may_go_on = instruction.goes_on() && !matches!(instruction.flow, Flow::Call(_));
            }
            if may_go_on && facts.is_reached && !self.body.follows(index + 1) {
                return Err(Doubt::RunsOn);
            }
        }
        Ok(exits)
    }
}
