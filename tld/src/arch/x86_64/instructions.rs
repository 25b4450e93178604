//! Reads x86-64 code.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};
use object::elf;

use super::X86_64;
use crate::arch::{
    Branch, Effect, Encoding, Insight, Instructions, Reference, SiteKind, Stack, Text,
};

/// The processors that GCC's `-march` knows to have no AVX.
const WITHOUT_AVX: &[&str] = &[
    "x86-64",
    "x86-64-v2",
    "k8",
    "nocona",
    "core2",
    "nehalem",
    "westmere",
];

impl Instructions for X86_64 {
    fn encoding(&self) -> Encoding {
        Encoding {
            mode_bits: 0,
            delay_slot: 0,
            hides_addends: false,
            insight: Insight::CompiledCode,
        }
    }

    fn classify(&self, text: &Text<'_>, references: &mut [Reference]) {
        let mut instructions = instructions(text).peekable();
        for reference in references {
            if !text.is_code || !counts_from_pc(reference.r_type) {
                continue;
            }
            // The CPU counts from the end of the instruction, which is where a branch has its distance.
            reference.addend = reference.addend.wrapping_add(4);
            let end = reference.offset.wrapping_add(4);
            while instructions.next_if(|next| next.next_ip() < end).is_some() {}
            let holder = instructions.peek().filter(|next| next.next_ip() == end);
            reference.kind = match holder.map(Instruction::flow_control) {
                Some(FlowControl::Call | FlowControl::IndirectCall) => SiteKind::Call,
                Some(
                    FlowControl::UnconditionalBranch
                    | FlowControl::ConditionalBranch
                    | FlowControl::IndirectBranch,
                ) => SiteKind::Jump,
                _ => SiteKind::Address,
            };
        }
    }

    fn effects(&self, text: &Text<'_>) -> Vec<Effect> {
        let all: Vec<_> = instructions(text).collect();
        // Ordinary functions move %rsp about too, but compilers end a naked one with `ud2`.
        let may_be_naked = all
            .last()
            .is_some_and(|last| last.mnemonic() == Mnemonic::Ud2);
        let effect = |instruction: &Instruction| match instruction.mnemonic() {
            Mnemonic::Iretq => Some(Effect::ReturnsFromTrap),
            Mnemonic::Mov if may_be_naked && saves_or_loads_stack(instruction) => {
                Some(Effect::TouchesStack(Stack::Loaded))
            }
            _ => None,
        };
        all.iter().filter_map(effect).collect()
    }

    fn branches(&self, text: &Text<'_>) -> Vec<Branch> {
        let direct = instructions(text).filter(|each| each.op0_kind() == OpKind::NearBranch64);
        let branch = |instruction: Instruction| Branch {
            place: instruction.ip()..instruction.next_ip(),
            target: instruction.near_branch_target(),
            is_call: instruction.is_call_near(),
        };
        direct.map(branch).collect()
    }

    fn uses_wide_vectors(&self, flags: &[String], texts: &[Text<'_>]) -> bool {
        let allows_avx = |flag: &String| {
            let named = flag.strip_prefix("-march=");
            flag.starts_with("-mavx") || named.is_some_and(|cpu| !WITHOUT_AVX.contains(&cpu))
        };
        // An attribute can turn AVX on for one function, which then cleans up after itself.
        let mut all = texts.iter().flat_map(instructions);
        flags.iter().any(allows_avx) || all.any(|each| each.mnemonic() == Mnemonic::Vzeroupper)
    }

    fn vector_table(&self, _: &[u8]) -> Option<Vec<u64>> {
        None
    }
}

fn instructions<'a>(text: &Text<'a>) -> impl Iterator<Item = Instruction> + use<'a> {
    Decoder::with_ip(64, text.bytes, text.start, DecoderOptions::NONE).into_iter()
}

fn counts_from_pc(r_type: elf::RelocationType) -> bool {
    matches!(
        r_type,
        elf::R_X86_64_PC32
            | elf::R_X86_64_PLT32
            | elf::R_X86_64_GOTPCREL
            | elf::R_X86_64_GOTPCRELX
            | elf::R_X86_64_REX_GOTPCRELX
    )
}

fn saves_or_loads_stack(mov: &Instruction) -> bool {
    mov.op0_register() == Register::RSP
        || mov.op0_kind() == OpKind::Memory && mov.op1_register() == Register::RSP
}
