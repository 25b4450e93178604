//! Which shims `--shim rust` can have in Rust. The rest stay in C.

use std::collections::{BTreeMap, HashSet};

use super::Traced;
use crate::abi::{Slot, TypeTable};
use crate::arch::RustFloats;
use crate::config::{ShimLanguage, Tracer};
use crate::error::Warning;
use crate::program::Program;
use crate::schema::{TypeId, TypeKind};
use crate::target::{System, Target};

/// The most functions that a warning names without `-w`.
const NAMED: usize = 4;

#[derive(Default)]
pub struct RustShims {
    /// The probes of the functions whose shims are in Rust.
    probes: HashSet<usize>,
    /// Why the others are not.
    pub warnings: Vec<Warning>,
}

impl RustShims {
    pub fn choose(
        tracer: &Tracer,
        program: &Program,
        target: &Target,
        functions: &[Traced],
        types: &TypeTable,
    ) -> Self {
        let options = &tracer.options;
        if options.shim != Some(ShimLanguage::Rust) {
            return Self::default();
        }
        let unwinds = target.system != System::Linux && program.defines("_Unwind_RaiseException");
        let for_all = [
            (tracer.custom_generator().is_some(), "the generator is C"),
            (options.script.is_some(), "a script is compiled to C"),
            (
                target.system == System::Linux && program.is_static(),
                "a static program may call it before it is relocated",
            ),
            (unwinds, "exceptions could not pass a Rust shim on a board"),
        ];
        let for_all = for_all.iter().find(|(applies, _)| *applies);
        let (mut probes, mut refused) = (HashSet::new(), BTreeMap::<_, Vec<_>>::new());
        for function in functions {
            match (for_all.map(|&(_, why)| why)).or_else(|| obstacle(function, types, target)) {
                Some(why) => refused.entry(why).or_default().push(&*function.symbol),
                None => drop(probes.insert(function.probe)),
            }
        }
        let most = if options.warn { usize::MAX } else { NAMED };
        let warning = |(why, symbols): (&str, Vec<&str>)| {
            let named = symbols.iter().take(most).map(|name| format!("`{name}`"));
            let names = named.collect::<Vec<_>>().join(", ");
            let more = match symbols.len().saturating_sub(most) {
                0 => String::new(),
                more => format!(" and {more} more"),
            };
            Warning::new(format!("a C shim is used for {names}{more}: {why}"))
        };
        Self {
            probes,
            warnings: refused.into_iter().map(warning).collect(),
        }
    }

    pub fn has(&self, function: &Traced) -> bool {
        self.probes.contains(&function.probe)
    }
}

fn obstacle(function: &Traced, types: &TypeTable, target: &Target) -> Option<&'static str> {
    let (signature, cpu) = (&function.signature, &target.cpu);
    if signature.variadic {
        return Some("Rust cannot define a variadic function");
    }
    if function.passing.has_floats && cpu.rust_floats(&[]) == RustFloats::Unavailable {
        return Some("no Rust target has this floating-point ABI");
    }
    let parameters = signature.parameters.iter().map(|parameter| parameter.ty);
    parameters.chain(signature.returns).find_map(|id| {
        let is_aggregate = matches!(types[id].kind, TypeKind::Struct(_) | TypeKind::Union(_));
        match is_aggregate && cpu.convention().aggregates.go_by_address() {
            true => Some("on this CPU, Rust does not pass structs and unions as C does"),
            false => inexpressible(types, id),
        }
    })
}

/// Why no Rust type is sure to be laid out and passed as this one is.
pub fn inexpressible(types: &TypeTable, id: TypeId) -> Option<&'static str> {
    let (ty, layout) = (&types[id], types.layout(id));
    match &ty.kind {
        _ if ty.size == 0 => Some("compilers disagree on how to pass a type of no size"),
        TypeKind::Bool | TypeKind::Pointer { .. } => None,
        TypeKind::Integer { .. } | TypeKind::Enum { .. } => {
            (ty.size > 8).then_some("compilers disagree on how to pass a 128-bit integer")
        }
        TypeKind::Float if matches!(ty.size, 4 | 8) => None,
        TypeKind::Float | TypeKind::ExtendedFloat => {
            Some("Rust has no floats but `float` and `double`")
        }
        TypeKind::Complex { .. } => Some("Rust has no `_Complex`"),
        TypeKind::Opaque => Some("the members of a type are not known"),
        TypeKind::Array { .. } if layout.vector => Some("Rust cannot pass a SIMD vector to C"),
        TypeKind::Array { element, .. } => inexpressible(types, *element),
        TypeKind::Struct(aggregate) | TypeKind::Union(aggregate) => {
            let members = &aggregate.members;
            let is_plain = |slot: &Slot| matches!(slot, Slot::Member { align: None, .. });
            if members.iter().any(|member| member.bits.is_some()) {
                Some("Rust has no bit-fields")
            } else if layout.packed
                || layout.align != layout.member_align
                || !layout.slots.iter().all(is_plain)
            {
                Some("Rust may pass a packed, padded or over-aligned type differently")
            } else {
                (members.iter()).find_map(|member| inexpressible(types, member.ty))
            }
        }
    }
}
