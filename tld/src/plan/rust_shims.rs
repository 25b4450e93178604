//! Which shims `--shim rust` can have in Rust. The rest stay in C.

use std::collections::BTreeMap;

use super::traced::Body;
use crate::abi::{Passing, Signature, Slot, TypeTable};
use crate::arch::{Cpu, RustFloats};
use crate::config::{ShimLanguage, Tracer};
use crate::error::Warning;
use crate::program::Program;
use crate::schema::{TypeId, TypeKind};

/// The most functions that a warning names without `-w`.
const NAMED: usize = 4;

/// Chooses what each shim is made of.
pub struct Bodies<'a> {
    cpu: &'a Cpu,
    /// For shims that are not in Rust.
    usual: Body,
    wants_rust: bool,
    /// Why no shim of this program can be in Rust.
    against_all: Option<&'static str>,
    /// For each reason, the symbols that it kept from having Rust shims.
    refused: BTreeMap<&'static str, Vec<String>>,
    most_named: usize,
}

impl<'a> Bodies<'a> {
    pub fn new(tracer: &Tracer, program: &'a Program, is_hosted: bool) -> Self {
        let options = &tracer.options;
        let (usual, against_all) = if tracer.custom_generator().is_some() {
            (Body::Generator, Some("the generator is C"))
        } else if options.script.is_some() {
            (Body::Script, Some("a script is compiled to C"))
        } else if is_hosted {
            (
                Body::C,
                program
                    .is_static()
                    .then_some("a static program may call it before it is relocated"),
            )
        } else {
            (
                Body::C,
                program
                    .has_exceptions()
                    .then_some("exceptions could not pass a Rust shim on a board"),
            )
        };
        Self {
            cpu: &program.cpu,
            usual,
            wants_rust: options.shim == Some(ShimLanguage::Rust),
            against_all,
            refused: BTreeMap::new(),
            most_named: if options.warn { usize::MAX } else { NAMED },
        }
    }

    pub fn choose(
        &mut self,
        symbol: &str,
        signature: &Signature,
        passing: Passing,
        types: &TypeTable,
        has_extras: bool,
    ) -> Body {
        if !self.wants_rust {
            return self.usual;
        }
        let Some(why) = self
            .against_all
            .or(has_extras.then_some("only C shims record callers and captures"))
            .or_else(|| obstacle(signature, passing, types, self.cpu))
        else {
            return Body::Rust;
        };
        self.refused.entry(why).or_default().push(symbol.into());
        self.usual
    }

    pub fn warnings(self) -> Vec<Warning> {
        let warning = |(why, symbols): (&str, Vec<String>)| {
            let named = symbols
                .iter()
                .take(self.most_named)
                .map(|name| format!("`{name}`"));
            let names = named.collect::<Vec<_>>().join(", ");
            let more = match symbols.len().saturating_sub(self.most_named) {
                0 => String::new(),
                more => format!(" and {more} more"),
            };
            Warning::new(format!("a C shim is used for {names}{more}: {why}"))
        };
        self.refused.into_iter().map(warning).collect()
    }
}

fn obstacle(
    signature: &Signature,
    passing: Passing,
    types: &TypeTable,
    cpu: &Cpu,
) -> Option<&'static str> {
    if signature.variadic {
        return Some("Rust cannot define a variadic function");
    }
    if passing.has_floats && cpu.rust_floats(&[]) == RustFloats::Unavailable {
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
        TypeKind::Opaque | TypeKind::Variants { .. } => Some("the members of a type are not known"),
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
