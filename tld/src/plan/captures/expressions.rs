//! The expressions of one `--capture` to what each function records for them.

use super::access::{self, Accesses, Number, Object, Operand, Place};
use super::contents::{self, Seeker};
use super::{Draft, Limits, Way};
use crate::config::Selector;
use crate::error::{Error, Result, Warning};
use crate::plan::extras::untraced;
use crate::plan::selection::Names;
use crate::query::paths::{PathReader, Step, Unreadable};
use crate::query::script::{Site, Slot};
use crate::query::syntax::{CaptureList, Expression, Form};
use crate::schema::{Capture, CaptureForm, Type, TypeKind, providers};
use crate::select::Point;

/// A struct, or anything else of a fixed size, may always have this many.
const VALUE_BYTES: u32 = 256;
const MAX_PER_RECORD: usize = 32;

impl Accesses<'_, '_, '_> {
    pub(super) fn add_list(
        &mut self,
        list: &CaptureList,
        names: &Names<'_>,
        limits: Limits,
        drafts: &mut Vec<Draft>,
        warnings: &mut Vec<Warning>,
    ) -> Result<()> {
        self.source = Some(list.source.clone());
        let (probes, pattern) = (self.probes, &list.pattern);
        let matched = names.select(&pattern.value);
        let Some(&first) = matched.first() else {
            let (pattern, optional) = (pattern.clone(), false);
            return Err(untraced(&Selector { pattern, optional }, probes));
        };
        let parts = pattern.value.among(providers(probes));
        let site = |probe: usize| {
            let point = *probes[probe].points().get(usize::from(list.at_return))?;
            let aliased = probes[probe].matches_alias(&parts);
            Some(Site {
                probe,
                point,
                aliased,
            })
        };
        let sites: Vec<_> = matched.into_iter().filter_map(site).collect();
        if sites.is_empty() {
            let error = Error::new(format!(
                "the return of `{}` is not traced",
                probes[first].name
            ));
            return Err(error
                .at(&pattern.place)
                .help("capture at its entry; `tld list` says why"));
        }
        for expression in &list.expressions {
            let (mut is_anywhere, mut absent, mut unknown) = (false, None, None);
            for &site in &sites {
                let draft = match self.draft(site, list, expression, limits) {
                    Ok(draft) => draft,
                    Err(Unreadable::Unknown(error)) => {
                        unknown.get_or_insert(error);
                        self.never_known(site, list, expression)
                    }
                    Err(Unreadable::Absent(error)) => {
                        absent.get_or_insert(error);
                        continue;
                    }
                    Err(Unreadable::Wrong(error)) if sites.len() > 1 => {
                        return Err(error.note(format!("that is in `{}`", probes[site.probe].name)));
                    }
                    Err(Unreadable::Wrong(error)) => return Err(error),
                };
                let most = limits.strings.unwrap_or(limits.counted);
                let contents = self.contents_of_capture(Seeker { site, most }, &draft);
                add(draft, contents, drafts).map_err(|it| self.at(&expression.span, it))?;
                is_anywhere = true;
            }
            // A wildcard takes those of its functions that have what is named.
            absent.filter(|_| !is_anywhere).map_or(Ok(()), Err)?;
            warnings.extend(unknown.map(|it| it.note("so this capture is always null there")));
        }
        Ok(())
    }

    fn never_known(&mut self, site: Site, list: &CaptureList, expression: &Expression) -> Draft {
        let ty = self.shapes.types().intern(Type {
            name: "?".into(),
            size: 0,
            kind: TypeKind::Opaque,
        });
        Draft {
            probe: site.probe,
            capture: Capture {
                expression: list.source.text[expression.span.clone()].into(),
                path: String::new(),
                at_return: list.at_return,
                form: CaptureForm::Value,
                ty,
                bits: None,
                most: 0,
            },
            way: Way {
                place: Place::Behind(Number::Constant(0)),
                count: None,
                unit: 0,
                holder: None,
                needs_arguments: false,
            },
        }
    }

    fn draft(
        &mut self,
        site: Site,
        list: &CaptureList,
        expression: &Expression,
        limits: Limits,
    ) -> access::Result<Draft> {
        let (as_text, inner) = match &expression.form {
            Form::CastToText(inner) => (true, &**inner),
            _ => (false, expression),
        };
        let reader = PathReader {
            source: &list.source,
            probe: &self.probes[site.probe],
            site,
            is_scripts: &|_| false,
        };
        let mut path = reader.path(inner)?;
        let ends_in_index = |it: &Expression| {
            matches!(&it.form, Form::Index(..))
                || matches!(&it.form, Form::Name(_, keys) if !keys.is_empty())
        };
        let mut is_counted = !as_text && ends_in_index(inner);
        // To C, `(uint8_t *)data[size]` casts one element, but that is not what anybody means by it.
        if let (Form::PointerCast(_, operand), [.., index, cast]) =
            (&inner.form, &mut path.steps[..])
            && !as_text
            && ends_in_index(operand)
        {
            std::mem::swap(index, cast);
            is_counted = true;
        }

        let steps = path.steps.len() - usize::from(is_counted);
        let operand = self.operand(site, &path, steps)?;
        let is_text = match &operand {
            _ if is_counted => false,
            Operand::Object(object) => {
                self.shapes.ty(&object.shape).kind == TypeKind::Pointer { text: true }
            }
            Operand::PointerTo(target) => self.shapes.ty(&target.shape).name == "char",
        };
        let mut draft = self.never_known(site, list, expression);
        let Draft { capture, way, .. } = &mut draft;
        capture.path = path.spelling(steps);
        way.needs_arguments =
            site.point == Point::Return && path.reads(&|slot| slot != Slot::Result);
        // A Rust string shows its contents as a value.
        if (as_text || is_text) && self.contents_reading(&operand).is_none() {
            let longest = match &operand {
                Operand::Object(array) => self
                    .shapes
                    .element(&array.shape)
                    .and_then(|(_, count)| count),
                Operand::PointerTo(_) => None,
            };
            // An array that is full has no zero.
            way.unit = longest.filter(|&count| count > 1).unwrap_or(u32::MAX);
            way.place = self.target(operand, &inner.span)?;
            capture.form = CaptureForm::Text;
            capture.most = limits
                .counted
                .max(limits.strings.unwrap_or(0))
                .min(way.unit);
        } else if let Some((Step::Index(count), _)) = path.steps.get(steps) {
            let before = path.steps[..steps].iter().map(|(_, span)| span);
            let span = before.fold(path.root_span.clone(), |all, it| {
                all.start.min(it.start)..all.end.max(it.end)
            });
            let (first, length) = self.first(site, operand, &span)?;
            way.unit = self.size(&first, expression)?;
            let count = way.count.insert(self.number(site, count)?);
            let mut most = (limits.counted / way.unit).max(1);
            if let Number::Constant(count) = *count {
                most = most
                    .max(VALUE_BYTES / way.unit)
                    .min(count.clamp(0, u32::MAX.into()) as u32);
            }
            let count = most.min(length.filter(|&length| length > 1).unwrap_or(most));
            let (name, size) = (
                format!("{}[]", self.shapes.ty(&first.shape).name),
                count * way.unit,
            );
            let kind = TypeKind::Array {
                element: first.shape.ty,
                count,
            };
            capture.ty = self.shapes.types().intern(Type { name, size, kind });
            capture.most = size.min(limits.counted.max(VALUE_BYTES));
            (capture.form, way.place) = (CaptureForm::Elements, first.place);
        } else {
            let Operand::Object(object) = operand else {
                let error = self.error(
                    &expression.span,
                    "this is a pointer, which the cast does not follow".into(),
                );
                return Err(error.help("put `*` before it").into());
            };
            let size = self.size(&object, expression)?;
            way.unit = object.bits.map_or(size, |(offset, width)| {
                (u32::from(offset) + u32::from(width)).div_ceil(8)
            });
            capture.most = way.unit.min(limits.counted.max(VALUE_BYTES));
            (capture.ty, capture.bits, way.place) = (object.shape.ty, object.bits, object.place);
        }
        Ok(draft)
    }

    fn size(&self, object: &Object<'_>, expression: &Expression) -> Result<u32> {
        let ty = self.shapes.ty(&object.shape);
        if ty.size == 0 {
            let error = self.error(&expression.span, format!("a `{}` has no size", ty.name));
            return Err(error.help("for an array, say how many elements it has: `data[length]`"));
        }
        Ok(ty.size)
    }
}

/// Adds a capture unless its record has it, and as many of the `contents` inside it as there is room for.
fn add(draft: Draft, contents: Vec<Draft>, drafts: &mut Vec<Draft>) -> Result<()> {
    let record = |it: &Draft| (it.probe, it.capture.at_return);
    let others = drafts
        .iter()
        .filter(|other| record(other) == record(&draft));
    let (shown, hidden): (Vec<_>, Vec<_>) = others
        .map(|it| &it.capture)
        .partition(|it| it.form.is_shown());
    if shown
        .iter()
        .any(|other| other.expression == draft.capture.expression)
    {
        return Ok(());
    }
    if shown.len() == MAX_PER_RECORD {
        let error = Error::new(format!("a record holds at most {MAX_PER_RECORD} captures"));
        return Err(error.help("capture a whole struct in place of its members"));
    }
    let room = contents::MOST - hidden.len();
    drafts.push(draft);
    drafts.extend(contents.into_iter().take(room));
    Ok(())
}
