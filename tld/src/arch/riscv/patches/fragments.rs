//! Epilogues that functions share, by `-msave-restore` or by LLVM's outliner.
//!
//! A function jumps to one with its frame still there, which is a return and no tail call. So a
//! trampoline runs a copy of it, and records the exit after that.

use std::collections::HashMap;

use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

use super::decode::{Operation, frame_change};
use super::{Code, RA};
use crate::arch::patches::Flow;

/// No epilogue is longer.
const MOST_BYTES: usize = 256;

pub struct Epilogue {
    /// All but its last instruction.
    pub body: Vec<u8>,
    /// What the last one does: it returns, or makes a tail call.
    pub flow: Flow,
}

impl Code {
    /// By address. They are the symbols whose code runs straight through, and frees stack that it
    /// did not take.
    pub fn find_epilogues(&self, image: &object::File<'_>) -> HashMap<u64, Epilogue> {
        let functions = image
            .symbols()
            .filter(|symbol| symbol.kind() == SymbolKind::Text);
        let epilogues = functions.filter_map(|symbol| {
            let section = image.section_by_index(symbol.section_index()?).ok()?;
            let offset = symbol.address().checked_sub(section.address())?;
            let bytes = section.data().ok()?.get(offset as usize..)?;
            Some((symbol.address(), self.epilogue(symbol.address(), bytes)?))
        });
        epilogues.collect()
    }

    fn epilogue(&self, start: u64, bytes: &[u8]) -> Option<Epilogue> {
        let (mut length, mut freed) = (0, 0);
        let flow = loop {
            let (address, rest) = (start + length as u64, &bytes[length..]);
            let (operation, size) = self.operation(address, rest)?;
            match operation {
                Operation::Plain | Operation::Padding if length < MOST_BYTES && freed >= 0 => {}
                Operation::Indirect {
                    link: 0,
                    base: RA,
                    offset: 0,
                } => break Flow::Return,
                Operation::Jump {
                    link: 0, target, ..
                } if self.functions.contains(&target) => {
                    break Flow::Jump(target);
                }
                _ => return None,
            }
            freed += frame_change(&self.steps(address, operation, &rest[..size]))?;
            length += size;
        };
        (freed > 0).then(|| Epilogue {
            body: bytes[..length].to_vec(),
            flow,
        })
    }
}
