//! The port, which is for Cortex-M alone.

use std::ops::Range;

use super::{AEABI, Arm};
use crate::arch::attributes::Attributes;
use crate::arch::{CoreCounter, CpuPort, Habits, LandingPads, Ports, RtemsTimer, Text, TunedClock};

const PRIVATE_PERIPHERALS: Range<u64> = 0xE000_0000..0xE010_0000;
const MPU_REGISTERS: Range<u32> = 0xE000_ED90..0xE000_EDC8;
const MPU_CONTROL: u32 = 0xE000_ED94;
/// How many halfwords a constant may lie from a store that uses it.
const CONSTANT_REACH: usize = 512;
/// How many halfwords a 16-bit branch can span.
const BRANCH_REACH: usize = 1026;

impl Ports for Arm {
    fn port(&self) -> Option<CpuPort> {
        const ARMV8_M_BASELINE: u64 = 16;
        self.is_cortex_m().then_some(CpuPort {
            masking_suffices: true,
            knows_own_number: false,
            has_csrs: false,
            tuned_for: Some(TunedClock::WordInMemory),
            core_counter: Some(if self.is_thumb1() {
                CoreCounter::Tick
            } else {
                CoreCounter::Cycles
            }),
            has_atomics: !self.is_thumb1() || self.version() == Some(ARMV8_M_BASELINE),
            privileged: &[PRIVATE_PERIPHERALS],
            // Some chips put SDRAM at 0xC000_0000, though the architecture has devices there.
            devices: &[0x4000_0000..0x6000_0000, 0xE000_0000..0x1_0000_0000],
            // Banks with a hole between them lie further apart.
            ram_reach: 16 << 20,
        })
    }

    fn rtems_timer(&self) -> Option<RtemsTimer> {
        None
    }

    /// Every halfword is tried as an instruction, so that data among the code hides none.
    fn habits(&self, sections: &[Text<'_>]) -> Habits {
        let mut habits = Habits::default();
        for text in sections.iter().filter(|_| self.is_cortex_m()) {
            let mut words = text.words(u32::from_le_bytes);
            habits.protects_memory |= words.any(|(_, word)| MPU_REGISTERS.contains(&word));
            if text.is_code {
                let halves = text.bytes.as_chunks().0.iter();
                let code: Vec<_> = halves.map(|&half| u16::from_le_bytes(half)).collect();
                habits.drops_privilege |= (0..code.len()).any(|at| may_drop_privilege(&code, at));
                habits.protects_memory |= (0..code.len()).any(|at| may_enable_mpu(&code, at));
            }
        }
        habits
    }

    fn landing_pads(&self, file: &object::File<'_>) -> Option<LandingPads> {
        const TAG_BTI_USE: u64 = 74;
        let attributes = Attributes::of(file, &AEABI);
        (attributes.numbers.get(&TAG_BTI_USE) == Some(&1)).then_some(LandingPads {
            cflag: "-mbranch-protection=bti",
            rustc_flag: None,
        })
    }

    fn initial_stack(&self, lowest_section: &[u8]) -> Option<u64> {
        let top = u32::from_le_bytes(*lowest_section.first_chunk()?);
        self.is_cortex_m().then_some(top.into())
    }
}

fn around(code: &[u16], at: usize, reach: usize) -> Range<usize> {
    at.saturating_sub(reach)..code.len().min(at + reach)
}

/// Whether this is a `msr control`, unless the instructions just before show that it keeps `nPRIV`
/// clear. Kernels without an MPU write the register too, to choose a stack or to forget the FPU.
fn may_drop_privilege(code: &[u16], at: usize) -> bool {
    let [first @ 0xF380..=0xF38F, 0x8814, ..] = code[at..] else {
        return false;
    };
    let register = first & 0xF;
    let is_even = |second: u16| second & 0xFF01 == register << 8;
    let mrs = 0x8014 | register << 8;
    let harmless = match code[..at] {
        // mrs rN, control; bic or orr rN, rN, #even
        [.., 0xF3EF, read, change, second]
            if read == mrs
                && [0xF020, 0xF040].contains(&(change ^ register))
                && is_even(second) =>
        {
            4
        }
        // mov.w rN, #even; movs rN, #even
        [.., 0xF04F, second] if is_even(second) => 2,
        [.., only] if register < 8 && is_even(only ^ 0x2000) => 1,
        _ => return true,
    };
    let start = at - harmless;
    let is_it = |half: &u16| half >> 8 == 0xBF && half & 0xF != 0;
    let joins = |from| branch_target(code, from).is_some_and(|to| start < to && to <= at);
    code[start.saturating_sub(6)..start].iter().any(is_it)
        || around(code, at, BRANCH_REACH).any(joins)
}

/// Where a 16-bit `b`, `cbz` or `cbnz` leads.
fn branch_target(code: &[u16], at: usize) -> Option<usize> {
    let half = code[at];
    let distance = match half {
        0xD000..=0xDDFF => i16::from(half as i8),
        0xE000..=0xE7FF => (half << 5) as i16 >> 5,
        _ if half & 0xF500 == 0xB100 => (half >> 3 & 0x1F | half >> 4 & 0x20) as i16,
        _ => return None,
    };
    (at + 2).checked_add_signed(distance.into())
}

/// Whether this is a constant from which a store nearby reaches the MPU's control register.
fn may_enable_mpu(code: &[u16], at: usize) -> bool {
    let low = match code[at..] {
        // A word in a pool.
        [low, 0xE000, ..] => low,
        // mov.w rN, #0xE000E000
        [0xF04F, second, ..] if second & 0xF0FF == 0x20E0 => 0xE000,
        // movw rN, #low
        [first, second, ..] if first & 0xFBF0 == 0xF240 => {
            first << 12 | (first & 0x400) << 1 | (second & 0x7000) >> 4 | second & 0xFF
        }
        _ => return false,
    };
    let offset = (MPU_CONTROL as u16).wrapping_sub(low);
    let stores_there = |at: usize| match code[at..] {
        [0xF8C0..=0xF8CF, second, ..] => second & 0xFFF == offset,
        [half @ 0x6000..=0x67FF, ..] => (half >> 6 & 0x1F) * 4 == offset,
        _ => false,
    };
    // Nearer than this, a short store could hit it by chance, so only the MPU's own base counts.
    let is_base = offset <= 4 || low % 0x100 == 0 && offset < 0x1000;
    is_base && around(code, at, CONSTANT_REACH).any(stores_there)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MSR_CONTROL_R0: [u16; 2] = [0xF380, 0x8814];

    #[test]
    fn only_a_write_that_cannot_set_npriv_is_harmless() {
        for (before, may_drop) in [
            (&[0x2002][..], false),                     // movs r0, #2
            (&[0xF04F, 0x0000], false),                 // mov.w r0, #0
            (&[0xF3EF, 0x8014, 0xF020, 0x0004], false), // mrs r0, control; bic r0, #4
            (&[0xF3EF, 0x8014, 0xF040, 0x0001], true),  // mrs r0, control; orr r0, #1
            (&[0x2003], true),                          // movs r0, #3
            (&[0x2102], true),                          // movs r1, #2
            (&[0x6800], true),                          // ldr r0, [r0]
            (&[0xBF0C, 0x2003, 0x2002], true),          // ite eq; moveq r0, #3; movne r0, #2
            (&[0x2003, 0xB101, 0x2002], true),          // movs r0, #3; cbz r1, past the next
        ] {
            let code = [before, &MSR_CONTROL_R0].concat();
            assert_eq!(
                may_drop_privilege(&code, before.len()),
                may_drop,
                "{before:x?}"
            );
        }
    }

    #[test]
    fn the_mpu_is_told_from_its_neighbours() {
        for (code, enables) in [
            (&[0xF04F, 0x23E0, 0xF8C3, 0x2D94][..], true), // mov.w r3, #0xE000E000; str r2, [r3, #0xD94]
            (&[0xF04F, 0x23E0, 0xF8C3, 0x2D04], false),    // the same, to ICSR
            (&[0xF64E, 0x5390, 0x605A], true),             // movw r3, #0xED90; str r2, [r3, #4]
            (&[0xF8C3, 0x2094, 0xED00, 0xE000], true),     // str r2, [r3, #0x94]; .word SCB
            (&[0x605A, 0xED00, 0xE000], false),            // str r2, [r3, #4]; .word SCB
        ] {
            assert_eq!(
                (0..code.len()).any(|at| may_enable_mpu(code, at)),
                enables,
                "{code:x?}"
            );
        }
    }
}
