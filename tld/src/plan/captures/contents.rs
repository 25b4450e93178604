//! Finds Rust's strings and byte slices among a function's values, for `--strings`, and in what is captured.

use super::access::{Accesses, Number, Operand, Place, Reading};
use super::{Draft, Way};
use crate::query::script::{Site, Slot};
use crate::schema::{Capture, CaptureForm, Member, TypeId, TypeKind, Types};
use crate::select::Point;

/// The most that one record holds of its values, or of its captures, and how deep in a value they are looked for.
pub(super) const MOST: usize = 6;
const DEEPEST: usize = 4;

/// Where a string or slice has its pointer and its length.
struct Span {
    form: CaptureForm,
    pointer: u32,
    length: u32,
    /// The size of each.
    word: u32,
}

impl Span {
    /// The pointer and the length of the one at `whole`.
    fn loads(&self, whole: &Place) -> [Number; 2] {
        [self.pointer, self.length].map(|offset| whole.clone().beyond(offset).load(self.word))
    }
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
            word: types[member("length")?.ty].size,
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
                word: inner.word,
            })
        }
        _ if name.starts_with("Vec<u8, alloc::") => Some(Span {
            form: CaptureForm::Slice,
            pointer: first_pointer(types, &member("buf")?)?,
            length: offset(&member("len")?),
            word: types[member("len")?.ty].size,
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

/// What finds contents for one record.
#[derive(Clone, Copy)]
pub(super) struct Seeker {
    pub site: Site,
    /// The most bytes of each.
    pub most: u32,
}

impl Accesses<'_, '_, '_> {
    /// Those among a record's own values. Their types are among the plan's.
    pub(super) fn contents_of_values(&mut self, seeker: Seeker) -> Vec<Draft> {
        let (types, Site { probe, point, .. }, mut drafts) = (self.types, seeker.site, Vec::new());
        let fields = self.probes[probe].fields(point).iter().enumerate();
        for (index, field) in fields.filter(|(_, field)| !field.unknown) {
            let slot = match point {
                Point::Return => Slot::Result,
                _ => Slot::Argument(index),
            };
            drafts.extend(seeker.inside(types.types(), field.ty, &Place::Value(slot)));
            if refers_to_owner(&types[field.ty].name)
                && let Some(reference) = self.value(probe, slot)
                && let Ok((owner, _)) = self.first(seeker.site, Operand::Object(reference), &(0..0))
                && let Some(span) = span(self.shapes.types().types(), owner.shape.ty)
            {
                drafts.push(seeker.draft(
                    types.types(),
                    field.ty,
                    Place::Value(slot),
                    owner.place,
                    span,
                ));
            }
        }
        drafts.truncate(MOST);
        drafts
    }

    /// If `operand` itself has any.
    pub(super) fn contents_reading(&mut self, operand: &Operand<'_>) -> Option<Reading> {
        let Operand::Object(whole) = operand else {
            return None;
        };
        let span = span(self.shapes.types().types(), whole.shape.ty)?;
        let [pointer, length] = span.loads(&whole.place);
        Some(Reading::Contents { pointer, length })
    }

    /// Those inside what `whole` captures.
    pub(super) fn contents_of_capture(&mut self, seeker: Seeker, whole: &Draft) -> Vec<Draft> {
        if whole.capture.form != CaptureForm::Value {
            return Vec::new();
        }
        let mut drafts = seeker.inside(
            self.shapes.types().types(),
            whole.capture.ty,
            &whole.way.place,
        );
        for draft in &mut drafts {
            draft.way.needs_arguments = whole.way.needs_arguments;
        }
        drafts
    }
}

impl Seeker {
    fn inside(self, types: &Types, ty: TypeId, place: &Place) -> Vec<Draft> {
        let mut found = Vec::new();
        spans(types, ty, 0, 0, &mut found);
        let drafts = found.into_iter().map(|(ty, offset, span)| {
            let holder = place.clone().beyond(offset);
            self.draft(types, ty, holder.clone(), holder, span)
        });
        drafts.collect()
    }

    /// The `holder` is a `ty`. It is the same as `whole`, or refers to that.
    fn draft(self, types: &Types, ty: TypeId, holder: Place, whole: Place, span: Span) -> Draft {
        let [pointer, length] = span.loads(&whole);
        Draft {
            probe: self.site.probe,
            capture: Capture {
                expression: String::new(),
                path: String::new(),
                at_return: self.site.point == Point::Return,
                form: span.form,
                ty,
                bits: None,
                most: types[ty].size + self.most,
            },
            way: Way {
                place: Place::Behind(pointer),
                count: Some(length),
                holder: Some(holder),
                unit: 1,
                needs_arguments: false,
            },
        }
    }
}
