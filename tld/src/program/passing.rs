//! Where a call's arguments and result lie, as far as an assembly thunk must know.

use super::{Arch, Cpu, Signature, TypeTable};
use crate::schema::{TypeId, TypeKind};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Passing {
    /// The bytes that the named arguments take on the stack. On RISC-V it may be a few too many.
    pub stack_bytes: u32,
    /// The alignment that they need there.
    pub stack_align: u32,
    /// How many integer registers hold the result.
    pub integer_results: u32,
    /// How many floating-point registers do: `xmm` ones on x86-64, `s` ones on ARM.
    pub float_results: u32,
    /// The first argument register holds the address of the result.
    pub result_address_first: bool,
    pub has_floats: bool,
}

/// A scalar somewhere in a value.
struct Leaf {
    offset: u32,
    size: u32,
    class: Class,
    is_aligned: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    Float,
    Integer,
    X87,
}

/// No ABI puts more than this in registers: four `double`s on ARM.
const LARGEST_IN_REGISTERS: u32 = 32;

impl Passing {
    pub fn of(signature: &Signature, types: &TypeTable, cpu: &Cpu) -> Self {
        let arguments = || signature.parameters.iter().map(|parameter| parameter.ty);
        let mut passing = Self {
            stack_align: 16,
            has_floats: arguments()
                .chain(signature.returns)
                .any(|id| has_floats(types, id)),
            ..Self::default()
        };
        match cpu.arch {
            Arch::X86_64 => passing.x86_64(signature, types),
            Arch::Arm => passing.arm(signature, types, cpu),
            Arch::RiscV => passing.riscv(signature, types, cpu),
            Arch::Sparc => {
                let words = |id| {
                    if is_aggregate(types, id) || types[id].size != 8 {
                        1
                    } else {
                        2
                    }
                };
                passing.stack_bytes = 4 * arguments().map(words).sum::<u32>().saturating_sub(6);
            }
            Arch::AArch64 | Arch::Other => {}
        }
        passing
    }

    fn push(&mut self, size: u32, align: u32, slot: u32) {
        self.stack_align = self.stack_align.max(align);
        let start = self.stack_bytes.next_multiple_of(align.max(slot));
        self.stack_bytes = start
            .saturating_add(size.next_multiple_of(slot))
            .min(1 << 30);
    }

    fn x86_64(&mut self, signature: &Signature, types: &TypeTable) {
        let (mut integers, mut floats) = (6, 8);
        if let Some(id) = signature.returns {
            let parts = leaves(types, id);
            let is_x87 = !parts.is_empty() && parts.iter().all(|leaf| leaf.class == Class::X87);
            match eightbytes(types, id) {
                Some(counts) => (self.integer_results, self.float_results) = counts,
                None if is_x87
                    && (types[id].size == 16
                        || matches!(types[id].kind, TypeKind::Complex { .. })) => {}
                None => (self.result_address_first, self.integer_results, integers) = (true, 1, 5),
            }
        }
        for parameter in &signature.parameters {
            match eightbytes(types, parameter.ty).filter(|&(i, f)| i <= integers && f <= floats) {
                Some((i, f)) => (integers, floats) = (integers - i, floats - f),
                None => self.push(
                    types[parameter.ty].size,
                    types.layout(parameter.ty).align,
                    8,
                ),
            }
        }
    }

    fn arm(&mut self, signature: &Signature, types: &TypeTable, cpu: &Cpu) {
        let is_hard = cpu.is_arm_hard_float() && !signature.variadic;
        let in_vfp = |id| float_unit(types, id).filter(|_| is_hard);
        let (mut next, mut free_singles) = (0_u32, 0xFFFF_u32);
        match signature.returns.map(|id| (id, types[id].size)) {
            Some((id, size)) if in_vfp(id).is_some() => self.float_results = size.div_ceil(4),
            Some((id, size)) if size <= 4 || !is_aggregate(types, id) => {
                self.integer_results = size.div_ceil(4)
            }
            Some(_) => (self.result_address_first, next) = (true, 1),
            None => {}
        }
        for id in signature.parameters.iter().map(|parameter| parameter.ty) {
            let (size, align) = (types[id].size, arm_alignment(types, id));
            let words = size.div_ceil(4);
            if let Some(unit) = in_vfp(id) {
                let mut masks = (0..16)
                    .step_by(unit.div_ceil(4) as usize)
                    .map(|first| ((1 << words) - 1) << first);
                match masks.find(|mask| free_singles & mask == *mask) {
                    Some(mask) => free_singles &= !mask,
                    None => {
                        free_singles = 0;
                        self.push(size, align, 4);
                    }
                }
                continue;
            }
            next = next.next_multiple_of(align / 4);
            if next + words <= 4 {
                next += words;
            } else {
                // It is split between registers and stack only if nothing is on the stack yet.
                let in_registers = if self.stack_bytes == 0 { 4 - next } else { 0 };
                self.push(size - 4 * in_registers, align, 4);
                next = 4;
            }
        }
    }

    fn riscv(&mut self, signature: &Signature, types: &TypeTable, cpu: &Cpu) {
        let word = cpu.pointer_size();
        let widest_float = cpu.riscv_float_bytes();
        let is_flattened = |id| {
            let leaves = leaves(types, id);
            let fits = |leaf: &Leaf| {
                leaf.size
                    <= if leaf.class == Class::Float {
                        widest_float
                    } else {
                        word
                    }
            };
            (1..=2).contains(&leaves.len()) && leaves.iter().all(fits) && has_floats(types, id)
        };
        self.result_address_first = signature
            .returns
            .is_some_and(|id| types[id].size > 2 * word && !is_flattened(id));
        let mut words = u32::from(self.result_address_first);
        for id in signature.parameters.iter().map(|parameter| parameter.ty) {
            let size = if types[id].size > 2 * word {
                word
            } else {
                types[id].size
            };
            words += size.div_ceil(word) + u32::from(words > 8 && size > word);
        }
        self.stack_bytes = word * words.saturating_sub(cpu.riscv_argument_registers());
    }
}

fn is_aggregate(types: &TypeTable, id: TypeId) -> bool {
    matches!(
        types[id].kind,
        TypeKind::Struct(_) | TypeKind::Union(_) | TypeKind::Complex { .. }
    )
}

/// ARM goes by what the members need, and counts a bit-field's type even where it is packed.
fn arm_alignment(types: &TypeTable, id: TypeId) -> u32 {
    let members = match &types[id].kind {
        TypeKind::Struct(aggregate) | TypeKind::Union(aggregate) => &aggregate.members[..],
        _ => &[],
    };
    let bit_fields = members
        .iter()
        .filter(|member| member.bits.is_some())
        .map(|member| types[member.ty].size);
    bit_fields
        .fold(types.layout(id).member_align, u32::max)
        .clamp(4, 8)
}

fn has_floats(types: &TypeTable, id: TypeId) -> bool {
    leaves(types, id)
        .iter()
        .any(|leaf| leaf.class != Class::Integer)
}

/// The scalars in a value. One that is too large for registers has none.
fn leaves(types: &TypeTable, id: TypeId) -> Vec<Leaf> {
    let mut leaves = Vec::new();
    let mut pending = Vec::from_iter((types[id].size <= LARGEST_IN_REGISTERS).then_some((id, 0)));
    while let Some((id, offset)) = pending.pop() {
        let (ty, layout) = (&types[id], types.layout(id));
        let mut repeat = |part: TypeId, count: u32| {
            let size = types[part].size;
            pending.extend(
                (0..count)
                    .take_while(|_| size > 0)
                    .map(|index| (part, offset + index * size)),
            );
        };
        let class = match &ty.kind {
            TypeKind::Array { .. } if layout.vector => Class::Float,
            TypeKind::Array { element, count } => {
                repeat(*element, *count);
                continue;
            }
            TypeKind::Complex { part } => {
                repeat(*part, 2);
                continue;
            }
            TypeKind::Struct(aggregate) | TypeKind::Union(aggregate) => {
                for member in &aggregate.members {
                    let offset = offset + member.bit_offset / 8;
                    match member
                        .bits
                        .map(|bits| (member.bit_offset % 8 + bits).div_ceil(8))
                    {
                        Some(size) => leaves.push(Leaf {
                            offset,
                            size,
                            class: Class::Integer,
                            is_aligned: true,
                        }),
                        None => pending.push((member.ty, offset)),
                    }
                }
                continue;
            }
            TypeKind::Float => Class::Float,
            TypeKind::ExtendedFloat => Class::X87,
            _ => Class::Integer,
        };
        leaves.push(Leaf {
            offset,
            size: ty.size,
            class,
            is_aligned: offset.is_multiple_of(layout.align),
        });
    }
    leaves
}

/// How many integer and `xmm` registers a value takes on x86-64, unless it goes in memory.
fn eightbytes(types: &TypeTable, id: TypeId) -> Option<(u32, u32)> {
    let leaves = leaves(types, id);
    if types[id].size > 16
        || leaves
            .iter()
            .any(|leaf| leaf.class == Class::X87 || !leaf.is_aligned)
    {
        return None;
    }
    let class = |start: u32| {
        let within = leaves
            .iter()
            .filter(|leaf| leaf.offset < start + 8 && leaf.offset + leaf.size > start);
        within.map(|leaf| leaf.class).max()
    };
    let count = |wanted| {
        [0, 8]
            .into_iter()
            .filter(|&start| class(start) == Some(wanted))
            .count() as u32
    };
    // A vector, or a float of 16 bytes, has one register to itself.
    let is_wide =
        count(Class::Float) == 2 && leaves.iter().all(|leaf| leaf.size == 16 || leaf.offset < 8);
    Some((
        count(Class::Integer),
        if is_wide { 1 } else { count(Class::Float) },
    ))
}

/// The size of each float in a value that is up to four of one kind.
fn float_unit(types: &TypeTable, id: TypeId) -> Option<u32> {
    let leaves = leaves(types, id);
    let unit = leaves.first()?.size;
    let count = types[id].size / unit;
    let is_uniform = leaves
        .iter()
        .all(|leaf| leaf.class == Class::Float && leaf.size == unit);
    let is_full = (0..count).all(|index| leaves.iter().any(|leaf| leaf.offset == index * unit));
    (is_uniform && is_full && count <= 4).then_some(unit)
}
