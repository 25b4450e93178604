//! Reads RV32 and RV64 code.

use object::elf;

use super::RiscV;
use crate::arch::{
    Branch, Effect, Encoding, Insight, Instructions, Reference, SiteKind, Stack, Text,
};

impl Instructions for RiscV {
    fn encoding(&self) -> Encoding {
        Encoding {
            mode_bits: 0,
            delay_slot: 0,
            hides_addends: false,
            insight: Insight::HandWrittenCode,
        }
    }

    fn classify(&self, text: &Text<'_>, references: &mut [Reference]) {
        for reference in references {
            reference.kind = match (reference.r_type, text.from(reference.offset)) {
                // A `jal` that links to `zero`.
                (elf::R_RISCV_JAL, [0x6F, second, ..]) if second & 0x0F == 0 => SiteKind::Jump,
                (elf::R_RISCV_JAL | elf::R_RISCV_CALL | elf::R_RISCV_CALL_PLT, _) => SiteKind::Call,
                (elf::R_RISCV_BRANCH | elf::R_RISCV_RVC_BRANCH | elf::R_RISCV_RVC_JUMP, _) => {
                    SiteKind::ShortJump
                }
                _ => SiteKind::Address,
            };
        }
    }

    fn effects(&self, text: &Text<'_>) -> Vec<Effect> {
        instructions(text.bytes).filter_map(effect).collect()
    }

    /// Since the linker may shorten code, every branch has a relocation.
    fn branches(&self, _: &Text<'_>) -> Vec<Branch> {
        Vec::new()
    }

    fn uses_wide_vectors(&self, _: &[String], _: &[Text<'_>]) -> bool {
        false
    }

    fn vector_table(&self, _: &[u8]) -> Option<Vec<u64>> {
        None
    }
}

/// Each instruction. The low two bits say whether it has 16 bits or 32.
fn instructions(bytes: &[u8]) -> impl Iterator<Item = u32> {
    let mut halves = bytes
        .as_chunks()
        .0
        .iter()
        .map(|&half| u32::from(u16::from_le_bytes(half)));
    std::iter::from_fn(move || {
        let low = halves.next()?;
        Some(if low & 3 == 3 {
            low | halves.next()? << 16
        } else {
            low
        })
    })
}

fn effect(word: u32) -> Option<Effect> {
    const RA: u32 = 1;
    const SP: u32 = 2;
    const GP: u32 = 3;
    const T0: u32 = 5;
    const S0: u32 = 8;
    let (destination, base, stored) = ((word >> 7) & 31, (word >> 15) & 31, (word >> 20) & 31);
    Some(match word & 0x7F {
        // mret, sret, uret
        _ if matches!(word, 0x3020_0073 | 0x1020_0073 | 0x0020_0073) => Effect::ReturnsFromTrap,
        // c.addi4spn s0, sp, n; c.mv sp, rN
        _ if word & 0xFFFF_E01F == 0 && word != 0 => Effect::SetsFramePointer,
        _ if word & 0xFFFF_FF83 == 0x8102 && word & 0x7C != 0 => {
            Effect::TouchesStack(Stack::Loaded)
        }
        // addi s0, sp, n; addi sp, rN, n
        0x13 if destination == S0 && base == SP => Effect::SetsFramePointer,
        0x13 if destination == SP && matches!(base, 0 | GP) => Effect::TouchesStack(Stack::Fixed),
        0x13 if destination == SP && base != SP => Effect::TouchesStack(Stack::Loaded),
        // A load into sp, or a swap with a CSR.
        0x03 if destination == SP => Effect::TouchesStack(Stack::Loaded),
        0x73 if destination == SP => Effect::TouchesStack(Stack::Swapped),
        // c.lwsp sp
        _ if word & 0xFFFF_EF83 == 0x4102 => Effect::TouchesStack(Stack::Loaded),
        0x23 if stored == RA && base != SP => Effect::ReadsContext,
        0x23 if stored == RA => Effect::SavesReturnAddress,
        // A call through t0 is one of -msave-restore's, after which ra is free for other uses.
        0x67 | 0x6F if destination == T0 => Effect::SavesReturnAddress,
        // c.swsp ra; c.sdsp ra
        _ if word & 0xFFFF_C07F == 0xC006 => Effect::SavesReturnAddress,
        _ => return None,
    })
}
