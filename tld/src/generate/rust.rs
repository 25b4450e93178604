//! The Rust file that holds the shims of `--shim rust`.

use minijinja::context;
use minijinja::value::Serde;
use serde::Serialize;

use super::templates::render;
use super::wrapper::{Shim, rust_word_counts, shim};
use crate::abi::TypeTable;
use crate::error::Result;
use crate::plan::{Plan, Traced, inexpressible};
use crate::schema::{TypeId, TypeKind};

/// What `function.rs.j2` is told, beyond what a C shim is.
#[derive(Serialize)]
struct RustShim<'a> {
    #[serde(flatten)]
    common: Shim<'a>,
    parameter_types: Vec<String>,
    return_type: Option<String>,
    has_floats: bool,
}

#[derive(Serialize)]
struct Declaration<'a> {
    keyword: &'static str,
    name: String,
    original: &'a str,
    size: u32,
    members: Vec<String>,
}

/// With `floats_apart`, the shims that pass floats are compiled by themselves, with `--cfg floats`.
pub fn rust_wrapper(plan: &Plan, floats_apart: bool) -> Result<String> {
    let (types, starts_armed) = (&plan.types, plan.starts_armed());
    let functions = plan.sources().rust.into_iter();
    let describe = |function| {
        let &Traced {
            ref signature,
            passing,
            ..
        } = function;
        let parameters = signature.parameters.iter();
        RustShim {
            common: shim(plan, function, starts_armed, None),
            parameter_types: parameters.map(|given| passed(types, given.ty)).collect(),
            return_type: signature.returns.map(|id| passed(types, id)),
            has_floats: passing.has_floats,
        }
    };
    let context = context! {
        name => &plan.schema.name,
        probes => plan.settings.len(),
        tags_frames => plan.tags_frames,
        floats_apart,
        word_counts => Serde(rust_word_counts(plan)),
        types => Serde(declarations(types)),
        functions => Serde(functions.map(describe).collect::<Vec<_>>()),
    };
    render("wrapper.rs.j2", context)
}

/// C may leave members of an argument without a value. The wrapper changes nothing in the ABI.
fn passed(types: &TypeTable, id: TypeId) -> String {
    match types[id].kind {
        TypeKind::Struct(_) | TypeKind::Union(_) => format!("MaybeUninit<{}>", spelling(types, id)),
        _ => spelling(types, id),
    }
}

/// `bool` and enums are integers here, so that every value is a valid one.
fn spelling(types: &TypeTable, id: TypeId) -> String {
    let bits = u64::from(types[id].size) * 8;
    match &types[id].kind {
        TypeKind::Integer { signed: true } | TypeKind::Enum { signed: true, .. } => {
            format!("i{bits}")
        }
        TypeKind::Bool | TypeKind::Integer { .. } | TypeKind::Enum { .. } => format!("u{bits}"),
        TypeKind::Float => format!("f{bits}"),
        TypeKind::Pointer { .. } => "*mut c_void".into(),
        TypeKind::Array { element, count } => format!("[{}; {count}]", spelling(types, *element)),
        _ => format!("Type{}", id.0),
    }
}

fn declarations(types: &TypeTable) -> Vec<Declaration<'_>> {
    let declare = |id: TypeId| {
        let ty = &types[id];
        let (keyword, aggregate) = match &ty.kind {
            TypeKind::Struct(aggregate) => ("struct", aggregate),
            TypeKind::Union(aggregate) => ("union", aggregate),
            _ => return None,
        };
        let members = aggregate.members.iter();
        inexpressible(types, id).is_none().then(|| Declaration {
            keyword,
            name: spelling(types, id),
            original: &ty.name,
            size: ty.size,
            members: members.map(|member| spelling(types, member.ty)).collect(),
        })
    };
    let ids = (0..types.types().0.len() as u32).map(TypeId);
    ids.filter_map(declare).collect()
}
