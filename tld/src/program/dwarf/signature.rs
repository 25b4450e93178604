//! A function's signature as its ABI sees it, read from its DWARF entry.

use gimli::{AttributeValue, Operation};

use super::entries::{Die, Language};
use super::types::TypeReader;
use super::{Refusal, classes, rust_types, type_names};
use crate::abi::{Parameter, Signature};
use crate::arch::{Aggregates, ClassResult};
use crate::schema::{TypeId, TypeKind};

/// A parameter's entry in the function's own code, if it has one, and those that describe it.
pub(super) struct Formal<'d> {
    pub concrete: Option<Die<'d>>,
    pub lineage: Vec<Die<'d>>,
}

pub fn read(
    entry: &Die<'_>,
    symbol: &str,
    reader: &mut TypeReader<'_>,
) -> Result<Signature, Refusal> {
    let lineage = entry.lineage()?;
    let has = |name| lineage.iter().any(|entry| entry.has(name));
    let source = lineage.last().unwrap_or(entry);
    let language = source.language();
    let prototyped = language != Language::C || has(gimli::DW_AT_prototyped);
    // GCC declares the library functions that it calls of its own accord, without their types.
    let is_builtin = source
        .name()
        .is_some_and(|name| name.starts_with("__builtin_"));
    // Clang lists no parameters for a thunk, such as one that adjusts a covariant result.
    let is_thunk = symbol.starts_with("_ZT");
    if language == Language::Other
        || is_builtin
        || is_thunk
        || language == Language::Cpp && is_stub(entry)
        || !has(gimli::DW_AT_prototyped) && reader.is_terse(source)?
    {
        return Err(Refusal::NoDwarf);
    }
    if !prototyped && entry.has(gimli::DW_AT_declaration) {
        return Err(Refusal::NoPrototype);
    }
    let abi = reader.cpu.convention();
    let convention = lineage
        .iter()
        .find_map(|entry| entry.number(gimli::DW_AT_calling_convention));
    if convention.is_some_and(|convention| convention != u64::from(gimli::DW_CC_normal.0)) {
        return Err(Refusal::CallingConvention);
    }

    let is_definition = entry.tag() == gimli::DW_TAG_subprogram && !entry.only_declares();
    let (formals, variadic) = formals(&lineage)?;
    let mut signature = Signature {
        parameters: Vec::new(),
        returns: None,
        variadic: variadic && prototyped,
        noreturn: has(gimli::DW_AT_noreturn),
        is_definition,
        unread: Vec::new(),
    };
    if let Some(ty) = type_of(&lineage)?.filter(|ty| !matches!(ty.stripped(), Ok(None))) {
        read_return(&ty, language, reader, &mut signature)?;
    } else if abi.constructors_return_this && classes::may_return_this(symbol, &lineage) {
        signature.returns = Some(reader.pointer("void*".into()));
    }
    if has_flags_of_its_own(source, signature.returns.map(|ty| &reader.table[ty].kind))? {
        return Err(Refusal::CallingConvention);
    }
    for formal in &formals {
        let ty = type_of(&formal.lineage)?.ok_or(Refusal::NoDwarf)?;
        let mut ty = read_parameter(&ty, formal, language, reader)?;
        if !prototyped {
            ty = reader.promoted(ty);
        }
        let name = formal
            .lineage
            .iter()
            .find_map(Die::name)
            .unwrap_or_default();
        signature.parameters.push(Parameter { name, ty });
        let is_placed = |entry: &Die<'_>| entry.has(gimli::DW_AT_location);
        let is_empty =
            matches!(&reader.table[ty].kind, TypeKind::Struct(inside) if inside.members.is_empty());
        if is_definition && !is_empty && !formal.concrete.as_ref().is_some_and(is_placed) {
            signature.unread.push(signature.parameters.len());
        }
    }
    let passed = (signature.parameters.iter()).map(|parameter| (parameter.ty, false));
    let mut values = passed.chain(signature.returns.map(|ty| (ty, true)));
    let is_doubtful = |&(ty, is_result): &_| {
        rust_types::may_be_transparent(reader.table, ty, abi.aggregates, is_result)
    };
    match values
        .find(is_doubtful)
        .filter(|_| source.language() == Language::Rust)
    {
        Some((ty, _)) => Err(Refusal::Type {
            name: reader.table[ty].name.clone(),
            why: "which may or may not be `repr(transparent)`",
        }),
        None => Ok(signature),
    }
}

/// For the target of a call that it has no entry for, GCC makes one without types. In C++ only the
/// order of its attributes tells that from a function with no parameters.
fn is_stub(entry: &Die<'_>) -> bool {
    let first = [gimli::DW_AT_external, gimli::DW_AT_declaration];
    entry.attributes().take(2).eq(first)
}

/// Whether its file was compiled with a flag that changes how it is called.
pub(super) fn has_flags_of_its_own(
    function: &Die<'_>,
    returns: Option<&TypeKind>,
) -> gimli::Result<bool> {
    let producer = function
        .root()?
        .text(gimli::DW_AT_producer)
        .unwrap_or_default();
    let returns_aggregate = matches!(returns, Some(TypeKind::Struct(_) | TypeKind::Union(_)));
    Ok(producer.split(' ').any(|flag| match flag {
        "-mabi=ms" => true,
        "-fpcc-struct-return" => returns_aggregate,
        _ => flag.starts_with("-fcall-saved-") || flag.starts_with("-fcall-used-"),
    }))
}

pub(super) fn type_of<'d>(lineage: &[Die<'d>]) -> gimli::Result<Option<Die<'d>>> {
    let typed = lineage.iter().find(|entry| entry.has(gimli::DW_AT_type));
    typed.map_or(Ok(None), Die::ty)
}

/// The parameters in order, and whether `...` follows them.
pub(super) fn formals<'d>(lineage: &[Die<'d>]) -> Result<(Vec<Formal<'d>>, bool), Refusal> {
    // A concrete instance may reorder or omit parameters, so its abstract one gives the list.
    let is_abstract = |entry: &Die<'d>| !entry.has(gimli::DW_AT_abstract_origin);
    // But GCC describes anew each variant of a constructor that another file defines.
    let own = parameters_of(&lineage[0])?.0;
    let is_complete =
        |parameter: &Die<'d>| is_abstract(parameter) && parameter.has(gimli::DW_AT_type);
    let listing = match !own.is_empty() && own.iter().all(is_complete) {
        true => &lineage[0],
        false => (lineage.iter().find(|entry| is_abstract(entry))).ok_or(Refusal::NoDwarf)?,
    };
    let (listed, variadic) = parameters_of(listing)?;
    // GCC lists none for a method of an `extern template` that it did not compile.
    let declared = parameters_of(lineage.last().unwrap_or(listing))?.0;
    let is_hidden = |parameter: &&Die<'d>| parameter.has(gimli::DW_AT_artificial);
    if listed.len() < declared.len() - declared.iter().filter(is_hidden).skip(1).count() {
        return Err(Refusal::NoDwarf);
    }
    let mut concrete = Vec::new();
    for parameter in own {
        concrete.push(parameter.lineage()?);
    }
    let mut formals = Vec::new();
    for parameter in listed {
        let describes =
            |lineage: &&Vec<Die<'d>>| lineage.iter().any(|entry| entry.key() == parameter.key());
        let concrete = concrete
            .iter()
            .find(describes)
            .map(|lineage| lineage[0].clone());
        // GCC describes all variants of a constructor at once, and only some take these.
        if matches!(
            parameter.name().as_deref(),
            Some("__in_chrg" | "__vtt_parm")
        ) {
            if is_abstract(&lineage[0]) && lineage[0].starts()?.is_empty() {
                return Err(Refusal::NoDwarf);
            } else if concrete.is_none() {
                continue;
            }
        }
        formals.push(Formal {
            concrete,
            lineage: parameter.lineage()?,
        });
    }
    Ok((formals, variadic))
}

fn parameters_of<'d>(function: &Die<'d>) -> gimli::Result<(Vec<Die<'d>>, bool)> {
    let (mut parameters, mut variadic) = (Vec::new(), false);
    for child in function.children()? {
        match child.tag() {
            gimli::DW_TAG_formal_parameter => parameters.push(child),
            gimli::DW_TAG_GNU_formal_parameter_pack => parameters.extend(child.children()?),
            gimli::DW_TAG_unspecified_parameters => variadic = true,
            _ => {}
        }
    }
    Ok((parameters, variadic))
}

fn read_return(
    ty: &Die<'_>,
    language: Language,
    reader: &mut TypeReader<'_>,
    signature: &mut Signature,
) -> Result<(), Refusal> {
    if ty.language() == Language::Rust && matches!(ty.name().as_deref(), Some("!" | "()")) {
        return Ok(());
    }
    if language != Language::Cpp || !classes::goes_by_reference(ty)? {
        signature.returns = Some(read_value(ty, language, reader)?);
        return Ok(());
    }
    // C would copy the object, which may point into itself. So its address is passed on instead.
    let name = type_names::of(ty)?;
    let Some(place) = reader.cpu.convention().class_result else {
        let why = "which is returned in a way that C cannot express on this CPU";
        return Err(Refusal::Type { name, why });
    };
    let ty = reader.pointer(name + "*");
    signature.parameters.push(Parameter {
        name: Parameter::RESULT.into(),
        ty,
    });
    signature.returns = (place == ClassResult::FirstArgumentAndResult).then_some(ty);
    Ok(())
}

fn read_parameter(
    ty: &Die<'_>,
    formal: &Formal<'_>,
    language: Language,
    reader: &mut TypeReader<'_>,
) -> Result<TypeId, Refusal> {
    if language == Language::Cpp && classes::goes_by_reference(ty)? {
        return Ok(reader.pointer(type_names::of(ty)? + "&"));
    }
    let id = read_value(ty, language, reader)?;
    let union = reader.table[id].clone();
    let TypeKind::Union(aggregate) = &union.kind else {
        return Ok(id);
    };
    // DWARF does not mark a transparent union, which is passed as its first member is. That
    // differs only where other unions go by address.
    let first = aggregate
        .members
        .first()
        .map(|member| member.ty)
        .filter(|&first| {
            let first = &reader.table[first];
            first.size == union.size
                && matches!(
                    first.kind,
                    TypeKind::Bool
                        | TypeKind::Integer { .. }
                        | TypeKind::Enum { .. }
                        | TypeKind::Pointer { .. }
                )
        });
    let (Some(first), Aggregates::ByAddress { argument_area }) =
        (first, reader.cpu.convention().aggregates)
    else {
        return Ok(id);
    };
    match formal
        .concrete
        .as_ref()
        .and_then(|entry| arrives_by_address(entry, argument_area))
    {
        Some(true) => Ok(id),
        Some(false) => Ok(first),
        None => Err(Refusal::Type {
            name: union.name,
            why: "which may or may not be a transparent union",
        }),
    }
}

fn read_value(
    ty: &Die<'_>,
    language: Language,
    reader: &mut TypeReader<'_>,
) -> Result<TypeId, Refusal> {
    if language != Language::Rust {
        return reader.passed(ty);
    }
    // DWARF does not tell `extern "C"` from Rust's ABI. The two agree on scalars.
    let scalar = reader.passed(ty).ok().filter(|&id| {
        let ty = &reader.table[id];
        (1..=8).contains(&ty.size)
            && !matches!(
                ty.kind,
                TypeKind::Struct(_) | TypeKind::Union(_) | TypeKind::Array { .. }
            )
    });
    scalar.ok_or(Refusal::MaybeRustAbi)
}

/// Whether a parameter's first location shows that the caller passed its address.
fn arrives_by_address(parameter: &Die<'_>, argument_area: i64) -> Option<bool> {
    let expression = match parameter.value(gimli::DW_AT_location)? {
        AttributeValue::Exprloc(expression) => expression,
        list => {
            parameter
                .debug
                .dwarf
                .attr_locations(parameter.unit, list)
                .ok()??
                .next()
                .ok()??
                .data
        }
    };
    let mut operations = expression.operations(parameter.unit.encoding());
    match (operations.next().ok()??, operations.next().ok()?) {
        (Operation::Register { .. }, _) => Some(false),
        (Operation::RegisterOffset { offset: 0, .. }, None)
        | (_, Some(Operation::Deref { .. })) => Some(true),
        // The caller's frame, where arguments lie or are stored as they came. LLVM says the same
        // of a value whose address lies there.
        (Operation::FrameOffset { offset }, None) if offset >= argument_area => {
            parameter.is_from_gcc().then_some(false)
        }
        _ => None,
    }
}
