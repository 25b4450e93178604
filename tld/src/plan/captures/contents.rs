//! Finds Rust's strings and byte slices among a function's values, for `--strings`.

use super::access::{Accesses, Operand, Place};
use super::{Draft, Way};
use crate::query::script::{Site, Slot};
use crate::schema::{Capture, CaptureForm, Member, TypeId, TypeKind, Types};
use crate::select::Point;

/// The most that one record holds, and how deep in a value they are looked for.
const MOST: usize = 6;
const DEEPEST: usize = 4;

/// Where a string or slice has its pointer and its length.
struct Span {
    form: CaptureForm,
    pointer: u32,
    length: u32,
}

/// rustc gives these the only names that start so.
fn span(types: &Types, id: TypeId) -> Option<Span> {
    let name = types[id].name.as_str();
    let offset = |member: &Member| member.bit_offset / 8;
    let member = |name| types.member(id, name).ok();
    let slice = |form| {
        Some(Span {
            form,
            pointer: offset(&member("data_ptr")?),
            length: offset(&member("length")?),
        })
    };
    let pointee = ["&mut ", "&", "alloc::boxed::Box<"]
        .iter()
        .find_map(|start| name.strip_prefix(start));
    match pointee.map(|rest| rest.split([',', '>']).next()) {
        Some(Some("str")) => slice(CaptureForm::String),
        Some(Some("[u8]")) => slice(CaptureForm::Slice),
        _ if name == "String" => {
            let vector = member("vec")?;
            let (inner, start) = (span(types, vector.ty)?, offset(&vector));
            Some(Span {
                form: CaptureForm::String,
                pointer: start + inner.pointer,
                length: start + inner.length,
            })
        }
        _ if name.starts_with("Vec<u8, alloc::") => Some(Span {
            form: CaptureForm::Slice,
            pointer: first_pointer(types, &member("buf")?)?,
            length: offset(&member("len")?),
        }),
        _ => None,
    }
}

fn first_pointer(types: &Types, member: &Member) -> Option<u32> {
    let inner = match &types[member.ty].kind {
        TypeKind::Pointer { .. } => 0,
        TypeKind::Struct(whole) => whole
            .members
            .iter()
            .find_map(|it| first_pointer(types, it))?,
        _ => return None,
    };
    Some(member.bit_offset / 8 + inner)
}

/// Adds each with its type and offset. Those of a variant that is not there are recorded in vain.
fn spans(
    types: &Types,
    id: TypeId,
    offset: u32,
    depth: usize,
    found: &mut Vec<(TypeId, u32, Span)>,
) {
    if let Some(span) = span(types, id) {
        let is_new = !found.iter().any(|known| (known.0, known.1) == (id, offset));
        return found.extend(is_new.then_some((id, offset, span)));
    }
    let members: Vec<_> = match &types[id].kind {
        _ if depth == DEEPEST => return,
        TypeKind::Struct(whole) => whole.members.iter().collect(),
        TypeKind::Variants { variants, .. } => variants.iter().flat_map(|it| &it.members).collect(),
        _ => return,
    };
    for member in members {
        spans(
            types,
            member.ty,
            offset + member.bit_offset / 8,
            depth + 1,
            found,
        );
    }
}

fn refers_to_owner(name: &str) -> bool {
    let owner = name.strip_prefix("&mut ").or(name.strip_prefix('&'));
    owner.is_some_and(|it| it == "alloc::string::String" || it.starts_with("alloc::vec::Vec<u8,"))
}

impl Accesses<'_, '_, '_> {
    /// Each holds up to `most` bytes. Their types are among the plan's.
    pub(super) fn contents(
        &mut self,
        probe: usize,
        point: Point,
        most: u32,
        word: u32,
    ) -> Vec<Draft> {
        let (types, mut drafts) = (self.types, Vec::new());
        for (index, field) in self.probes[probe].fields(point).iter().enumerate() {
            let slot = if point == Point::Return {
                Slot::Result
            } else {
                Slot::Argument(index)
            };
            let mut add = |ty: TypeId, holder: Place, whole: Place, span: Span| {
                let capture = Capture {
                    expression: field.name.clone(),
                    path: String::new(),
                    at_return: point == Point::Return,
                    form: span.form,
                    ty,
                    bits: None,
                    most: types[ty].size + most,
                };
                let way = Way {
                    place: Place::Behind(whole.clone().beyond(span.pointer).load(word)),
                    count: Some(whole.beyond(span.length).load(word)),
                    holder: Some(holder),
                    unit: 1,
                    needs_arguments: false,
                };
                drafts.push(Draft {
                    probe,
                    capture,
                    way,
                });
            };
            if field.unknown {
                continue;
            }
            let mut found = Vec::new();
            spans(types.types(), field.ty, 0, 0, &mut found);
            for (ty, offset, span) in found {
                let holder = Place::Value(slot).beyond(offset);
                add(ty, holder.clone(), holder, span);
            }
            let site = Site {
                probe,
                point,
                aliased: false,
            };
            if refers_to_owner(&types[field.ty].name)
                && let Some(reference) = self.value(probe, slot)
                && let Ok((owner, _)) = self.first(site, Operand::Object(reference), &(0..0))
                && let Some(span) = span(self.shapes.types().types(), owner.shape.ty)
            {
                add(field.ty, Place::Value(slot), owner.place, span);
            }
        }
        drafts.truncate(MOST);
        drafts
    }
}
