//! Patches for RV32 and RV64. The routine that they call is in `generators/riscv/patch.s.j2`.

mod decode;
mod encode;
mod fragments;

use std::collections::{HashMap, HashSet};

use object::{Object, ObjectSymbol, SymbolKind};

use self::fragments::Epilogue;
use super::steps::{FA0, SP};
use super::{FLAG_COMPRESSED, RISCV, RiscV, TAG_ARCH};
use crate::abi::Source;
use crate::arch::Register;
use crate::arch::attributes::Attributes;
use crate::arch::patches::{InstructionSet, Patches, Patching, Saved, Word};

const RA: Register = 1;
const GP: Register = 3;
const T0: Register = 5;
const T1: Register = 6;
const A0: Register = 10;

/// The registers in the routine's frame, where x0 stands for a tail call's target. RV32E has those
/// up to x15. The way back follows them, and then fa0 to fa7.
const FRAME: [Register; 18] = [
    T0, T1, SP, 0, RA, 7, 10, 11, 12, 13, 14, 15, 16, 17, 28, 29, 30, 31,
];

/// The instruction set, as one image has it.
struct Code {
    cpu: RiscV,
    /// Whether Zcmp and Zcmt have the codes that `c.fsdsp` otherwise has.
    has_pushes: bool,
    global_pointer: Option<u64>,
    /// Where functions start.
    functions: HashSet<u64>,
    epilogues: HashMap<u64, Epilogue>,
}

impl Patches for RiscV {
    fn patching(&self) -> Option<Box<dyn Patching>> {
        (!self.big_endian).then(|| Box::new(self.clone()) as _)
    }
}

impl RiscV {
    /// LLVM passes floats to a local function in these registers, whatever the ABI.
    pub(super) fn float_register_bytes(&self) -> u32 {
        let has = |letter| self.extensions.contains(letter);
        let bytes = if has('d') { 8 } else { 4 * u32::from(has('f')) };
        bytes.max(self.float_bytes()).min(8)
    }

    fn is_compressed(&self) -> bool {
        self.flags & FLAG_COMPRESSED != 0
    }

    fn frame_registers(&self) -> &'static [Register] {
        &FRAME[..if self.argument_registers() > 6 {
            18
        } else {
            12
        }]
    }

    fn floats_offset(&self) -> u32 {
        ((self.frame_registers().len() as u32 + 1) * self.word_bytes()).next_multiple_of(16)
    }

    fn frame_bytes(&self) -> u32 {
        self.floats_offset() + 8 * self.float_register_bytes()
    }

    fn frame_offset(&self, register: Register) -> Option<u32> {
        let index = self
            .frame_registers()
            .iter()
            .position(|&each| each == register)?;
        Some(index as u32 * self.word_bytes())
    }
}

impl Patching for RiscV {
    fn instruction_sets(&self, image: &object::File<'_>) -> Vec<Box<dyn InstructionSet>> {
        let attributes = Attributes::of(image, &RISCV);
        let name = attributes.texts.get(&TAG_ARCH);
        let global_pointer = image.symbol_by_name("__global_pointer$");
        let functions = image
            .symbols()
            .filter(|symbol| symbol.kind() == SymbolKind::Text);
        let mut code = Code {
            cpu: self.clone(),
            has_pushes: name.is_some_and(|name| name.contains("_zcmp") || name.contains("_zcmt")),
            global_pointer: global_pointer.map(|symbol| symbol.address()),
            functions: functions.map(|symbol| symbol.address()).collect(),
            epilogues: HashMap::new(),
        };
        code.epilogues = code.find_epilogues(image);
        vec![Box::new(code)]
    }

    fn stack_pointer(&self) -> u16 {
        SP
    }

    fn return_address(&self) -> Source {
        Source::Register(RA)
    }

    fn saved(&self, register: u16) -> Option<Saved> {
        let (float, float_bytes) = (register.wrapping_sub(FA0), self.float_register_bytes());
        let is_float = float < 8 && float_bytes > 0;
        let (offset, bytes) = match is_float {
            true => (
                self.floats_offset() + u32::from(float) * float_bytes,
                float_bytes,
            ),
            false if register == 0 => return None,
            false => (self.frame_offset(register)?, self.word_bytes()),
        };
        Some(Saved {
            offset: offset as i32,
            bytes,
            is_float,
            as_single: None,
        })
    }

    fn tunes(&self, words: &[Word], is_by_hand: bool) -> bool {
        let is_at_hand = |word: &Word| match word.offset {
            None => (A0..A0 + 8).contains(&word.register),
            Some(offset) => word.register == SP && (0..1024).contains(&offset),
        };
        is_by_hand && !self.is_64 && words.iter().all(is_at_hand)
    }

    fn exception_tables(&self, _: &object::File<'_>) -> Vec<(u64, u64)> {
        Vec::new()
    }
}
