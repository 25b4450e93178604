//! Where a function's arguments are before its first instruction, and its result at a return.
//!
//! DWARF names a place for each parameter: a register at the entry, or a slot that the prologue
//! fills. `expressions` reads it, `prologue` traces it back to what the caller passed, and `vetting`
//! drops what a compiler may have misreported. Nothing is taken from the calling convention but
//! the result, which DWARF never locates.

mod expressions;
mod machine;
mod pieces;
mod prologue;
mod results;
mod rust_results;
mod vetting;

use self::expressions::{Claim, Locator};
use self::machine::{Base, Machine, Origin, Word};
use self::pieces::Role;
pub use self::prologue::Body;
use self::vetting::{Candidate, Trust};
use super::definitions::{Entry, Located};
use super::entries::{Die, Language};
use super::signature::{formals, type_of};
use super::types::TypeReader;
use super::{classes, type_names};
use crate::abi::passing::is_aggregate;
use crate::abi::{Parameter, Signature, TypeTable};
use crate::arch::Aggregates;
use crate::mangling::Mangled;
use crate::schema::{TypeId, TypeKind};

/// The most bytes of an argument that are located. No record holds more.
const LARGEST: u32 = 512;

/// The compiler of a function, and what it did to it.
struct Making {
    producer: String,
    is_gcc: bool,
    language: Language,
    clone: Option<String>,
}

impl Making {
    fn is_clone(&self, kind: &str) -> bool {
        (self.clone.as_ref()).is_some_and(|suffix| suffix.split('.').any(|part| part == kind))
    }
}

/// `None` if the function's types are not there or cannot be read.
pub(super) fn locate(
    function: &Die<'_>,
    entry: &Entry<'_>,
    body: Body<'_>,
    reader: &mut TypeReader<'_>,
) -> Option<Located> {
    let lineage = function.lineage().ok()?;
    let source = lineage.last()?;
    let has = |name| lineage.iter().any(|entry| entry.has(name));
    let making = Making {
        producer: function.root().ok()?.text(gimli::DW_AT_producer)?,
        is_gcc: function.is_from_gcc(),
        language: source.language(),
        clone: Mangled::new(entry.symbol).clone,
    };
    // Clang lists no parameters for a C++ thunk.
    if making.language == Language::Other
        || entry.symbol.starts_with("_ZT")
        || !has(gimli::DW_AT_prototyped) && reader.is_terse(source).ok()?
    {
        return None;
    }
    let places = body.cpu.places()?;
    let machine = Machine {
        places: &places,
        word: body.cpu.pointer_size() as usize,
        big_endian: body.cpu.big_endian,
    };
    let locator = Locator {
        machine,
        body,
        function,
        is_llvm: !making.is_gcc,
        run: Default::default(),
    };
    let (formals, variadic) = formals(&lineage).ok()?;
    let (mut parameters, mut candidates) = (Vec::new(), Vec::new());
    for formal in &formals {
        let written = type_of(&formal.lineage).ok()??;
        let mut ty = reader.read(&written).ok()?;
        let size = reader.table[ty].size.min(LARGEST) as usize;
        let mut claim = match &formal.concrete {
            Some(parameter) => locator.claim(parameter, size),
            None => Claim::of_size(size),
        };
        if claim.is_whole_on_stack && may_be_its_address(ty, &making, reader) {
            claim = Claim::of_size(size);
            claim.bytes.fill(Some(Origin::Unknown.into()));
        }
        // As through a shim, an object that cannot be copied is shown by its address.
        if making.language == Language::Cpp && classes::goes_by_reference(&written) == Ok(true) {
            ty = reader.pointer(type_names::of(&written).ok()? + "&");
            claim = address_of(&claim, machine);
        }
        candidates.push(candidate(claim, ty, reader.table, machine));
        let name = formal.lineage.iter().find_map(Die::name);
        parameters.push(Parameter {
            name: name.unwrap_or_default(),
            ty,
        });
    }
    let is_unplaced = |each: &Candidate| each.claim.bytes.iter().all(Option::is_none);
    let unread = (1..).zip(&candidates).filter(|(_, each)| is_unplaced(each));
    let unread = unread.map(|(number, _)| number).collect();
    let returns = type_of(&lineage).ok()?.and_then(|ty| ty.stripped().ok()?);
    let returns_a_word = returns.is_none_or(|ty| {
        matches!(
            ty.tag(),
            gimli::DW_TAG_base_type | gimli::DW_TAG_pointer_type
        ) && ty.number(gimli::DW_AT_byte_size) <= Some(machine.word as u64)
    });
    let trust = Trust {
        starts_at_first_register: returns_a_word,
        entry_locations: making.is_gcc,
        // The part that GCC splits off starts later than its function.
        constants: making.is_clone("constprop")
            && !making.is_clone("part")
            && keeps_first_constants(function, &making),
        keeps_places: !entry.is_private,
    };
    let mut located = Located {
        signature: Signature {
            parameters,
            returns: None,
            variadic: variadic && (making.language != Language::C || has(gimli::DW_AT_prototyped)),
            noreturn: has(gimli::DW_AT_noreturn),
            is_definition: true,
            unread,
        },
        arguments: vetting::vet(machine, &candidates, trust),
        claimed: vetting::claimed(machine, &candidates, trust),
        result: Vec::new(),
        witnesses: Vec::new(),
        is_result_usual: true,
    };
    for (value, candidate) in located.arguments.iter_mut().zip(&candidates) {
        if may_be_unfilled(&candidate.claim, &locator) {
            value.clear();
        }
    }
    results::add(&mut located, &lineage, (entry, &making), &locator, reader)?;
    Some(located)
}

/// LLVM's callers do not fill a copy that the function overwrites. Where all structs are passed as
/// the address of a copy, they do not fill one that is never read either.
fn may_be_unfilled(claim: &Claim, locator: &Locator<'_, '_>) -> bool {
    let Locator { body, machine, .. } = locator;
    let first = claim.bytes.iter().flatten().next();
    let Some(Origin::Memory(word, _)) = first.map(|byte| byte.origin) else {
        return false;
    };
    if !locator.is_llvm || word == machine.stack() {
        return false;
    }
    let mut stores = locator.run().now.memory.keys();
    let all_go_by_address = matches!(
        body.cpu.convention().aggregates,
        Aggregates::ByAddress { .. }
    );
    stores.any(|&(base, _)| base == Base::Given(word))
        || all_go_by_address && matches!(word, Word::Register(register) if !body.reads(&[register]))
}

/// Where the address of a copy is passed on the stack, LLVM says that the value itself lies there.
fn may_be_its_address(id: TypeId, making: &Making, reader: &TypeReader<'_>) -> bool {
    let (size, word) = (reader.table[id].size, reader.cpu.pointer_size());
    let is_number = matches!(
        reader.table[id].kind,
        TypeKind::Integer { .. } | TypeKind::Float
    );
    let has_members = is_aggregate(reader.table, id) || size > word && !is_number;
    !making.is_gcc
        && match reader.cpu.convention().aggregates {
            _ if making.language == Language::Rust && has_members && size > word => true,
            Aggregates::ByAddress { .. } => has_members || size > 2 * word,
            Aggregates::InWords => size > 2 * word,
            Aggregates::ReturnedInOneWord | Aggregates::ByContent => false,
        }
}

/// GCC gives a constant as it was before the function's first assignments only if it marks each
/// statement, which it does not under LTO, and has views to tell those at one address apart.
fn keeps_first_constants(function: &Die<'_>, making: &Making) -> bool {
    let producer = &making.producer;
    let marks_statements =
        producer.starts_with("GNU C") && !producer.contains("-gno-statement-frontiers");
    let abbreviations = (1..).map_while(|code| function.unit.abbreviations.get(code));
    let mut attributes = abbreviations.flat_map(|abbreviation| abbreviation.attributes());
    marks_statements && attributes.any(|attribute| attribute.name() == gimli::DW_AT_GNU_locviews)
}

fn candidate(claim: Claim, ty: TypeId, types: &TypeTable, machine: Machine<'_>) -> Candidate {
    use TypeKind::{Bool, Enum, Float, Integer, Pointer};
    let roles: Vec<Role> = pieces::roles(types, ty, claim.bytes.len());
    let is_whole = matches!(
        types[ty].kind,
        Bool | Enum { .. } | Integer { .. } | Pointer { .. }
    );
    Candidate {
        is_scalar: is_whole || types[ty].kind == Float,
        is_integer_word: is_whole && roles.len() <= machine.word,
        is_integer: matches!(types[ty].kind, Enum { .. } | Integer { .. }),
        ty,
        claim,
        roles,
    }
}

/// The pointer behind which a value lies.
fn address_of(claim: &Claim, machine: Machine<'_>) -> Claim {
    let mut address = Claim::of_size(machine.word);
    if let Some(Some(first)) = claim.bytes.first()
        && let Origin::Memory(word, 0) = first.origin
        && word != machine.stack()
    {
        let content = machine.word_content(word);
        for (at, byte) in address.bytes.iter_mut().enumerate() {
            *byte = content.byte(machine.significance(at, machine.word));
        }
        address.is_traced_back = claim.is_traced_back;
    }
    address
}
