//! What can be learnt from machine code and its relocations.

use std::ops::Range;

use object::elf::RelocationType;

/// How a CPU's code is read.
pub trait Instructions {
    fn encoding(&self) -> Encoding;
    /// Says what each relocation in `text` does. They are in order, and start as addresses.
    fn classify(&self, text: &Text<'_>, references: &mut [Reference]);
    /// What a function does to its stack and return address, in order.
    fn effects(&self, text: &Text<'_>) -> Vec<Effect>;
    /// The calls and jumps that can reach another function with no relocation.
    fn branches(&self, text: &Text<'_>) -> Vec<Branch>;
    /// Whether code made with these compiler flags may use vector registers that thunks do not
    /// save unasked.
    fn uses_wide_vectors(&self, flags: &[String], texts: &[Text<'_>]) -> bool;
    /// The reset handler and then those of faults, if an image starts with a table of them.
    fn vector_table(&self, lowest_section: &[u8]) -> Option<Vec<u64>>;
}

#[derive(Clone, Copy, Debug)]
pub struct Encoding {
    /// The bits of a function's address that choose an instruction set.
    pub mode_bits: u64,
    /// The bytes after a call that run before it.
    pub delay_slot: u64,
    /// Whether a branch keeps its addend in the instruction, where [`Reference`] lacks it.
    pub hides_addends: bool,
    pub insight: Insight,
}

/// How far [`Instructions`] can be relied on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Insight {
    /// Even calls cannot be told from other references.
    None,
    /// Effects are found only in what a compiler made.
    CompiledCode,
    HandWrittenCode,
}

/// Some of a section's bytes.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub start: u64,
    pub bytes: &'a [u8],
    pub is_code: bool,
    /// The place and letter of each of the section's mapping symbols, such as `$d`, in order.
    pub mapping: &'a [(u64, u8)],
}

impl<'a> Text<'a> {
    /// The letter of the mapping symbol that governs this place.
    pub fn state_at(&self, place: u64) -> Option<u8> {
        let after = self.mapping.partition_point(|&(start, _)| start <= place);
        self.mapping[..after].last().map(|&(_, state)| state)
    }

    /// The bits that a pointer to the code at `place` has beside its address.
    pub fn mode_at(&self, place: u64, encoding: Encoding) -> u64 {
        if self.state_at(place) == Some(b't') {
            encoding.mode_bits
        } else {
            0
        }
    }

    /// The bytes from `place` on.
    pub fn from(&self, place: u64) -> &'a [u8] {
        let offset = place.wrapping_sub(self.start) as usize;
        self.bytes.get(offset..).unwrap_or_default()
    }

    /// Each four bytes as a number, and their place.
    pub fn words(&self, decode: fn([u8; 4]) -> u32) -> impl Iterator<Item = (u64, u32)> + use<'a> {
        let words = self
            .bytes
            .as_chunks()
            .0
            .iter()
            .map(move |&word| decode(word));
        (self.start..).step_by(4).zip(words)
    }
}

/// A relocation.
#[derive(Clone, Copy, Debug)]
pub struct Reference {
    pub offset: u64,
    pub r_type: RelocationType,
    pub kind: SiteKind,
    /// How far past its symbol it leads.
    pub addend: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SiteKind {
    Call,
    Jump,
    /// A jump that cannot reach another file.
    ShortJump,
    Address,
}

#[derive(Clone, Debug)]
pub struct Branch {
    pub place: Range<u64>,
    pub target: u64,
    pub is_call: bool,
}

/// What one instruction does, as far as matters here.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    ReturnsFromTrap,
    TouchesStack(Stack),
    /// Compiled code does this only after it has saved the return address.
    ReadsContext,
    SavesReturnAddress,
    /// Compiled code takes the stack's address only once it has made a frame there.
    ReadsStackPointer,
    MakesFrame,
    /// Compiled code that moves the stack pointer at will, for `alloca`, has done this first.
    SetsFramePointer,
    RoundsDown,
}

/// What an instruction does to the choice of stack.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stack {
    /// The stack pointer gets a value from memory or from another register.
    Loaded,
    /// It gets an address that the linker chose.
    Fixed,
    /// It is exchanged with a scratch register.
    Swapped,
    /// The main or the process stack pointer is read.
    Read,
    MainSet,
    ProcessSet,
    /// The register windows are rearranged.
    Windows,
}
