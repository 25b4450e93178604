//! What the target reads of the program's memory: for `--capture`, for Rust's strings, and for a script.

mod access;
mod contents;

use std::collections::{BTreeMap, HashMap};

pub use self::access::{Accesses, Load, Number, Place, Reading};
use self::access::{Object, Operand};
use self::contents::Seeker;
use super::extras::untraced;
use super::selection::Names;
use crate::abi::TypeTable;
use crate::config::{Options, Selector, Tracer};
use crate::error::{Error, Result, Warning};
use crate::program::{Function, Program, Variable};
use crate::query::paths::{PathReader, Step, Unreadable};
use crate::query::script::{Site, Slot};
use crate::query::syntax::{CaptureList, Expression, Form};
use crate::schema::{Capture, CaptureForm, Probe, Type, TypeKind, providers};
use crate::select::Point;

/// The bytes of a counted array or a string, unless `--capture-bytes` is given.
const USUAL_BYTES: u32 = 64;
/// A struct, or anything else of a fixed size, may always have this many.
const VALUE_BYTES: u32 = 256;
/// A record is put together on the stack of the traced call.
const MAX_BYTES: u32 = 1024;
const MAX_PER_RECORD: usize = 32;

/// A program, and the function of each probe that has one.
pub type Defined<'a> = (&'a Program, &'a HashMap<usize, Function>);

/// How the target makes one of a probe's captures.
#[derive(Clone, Debug)]
pub struct Way {
    pub place: Place,
    /// How many things lie there, each of `unit` bytes. Without this there is one.
    pub count: Option<Number>,
    pub unit: u32,
    /// The value that is copied before Rust's contents.
    pub holder: Option<Place>,
    /// Whether it is made at a return, from what the entry was given.
    pub needs_arguments: bool,
}

struct Draft {
    probe: usize,
    capture: Capture,
    way: Way,
}

#[derive(Default)]
pub struct Captures {
    /// By probe, one for each of its captures.
    pub ways: BTreeMap<usize, Vec<Way>>,
    pub variables: Vec<Variable>,
}

impl Captures {
    /// Whether a patch has to keep the probe's arguments until its return.
    pub fn remembers(&self, probe: usize) -> bool {
        let mut ways = self.ways.get(&probe).into_iter().flatten();
        ways.any(|way| way.needs_arguments)
    }

    /// Gives `work` the means to follow the types of the `probes`, which are those of `functions`.
    pub fn access<T>(
        &mut self,
        (program, functions): Defined<'_>,
        probes: &[Probe],
        types: &TypeTable,
        work: impl FnOnce(&mut Accesses<'_, '_, '_>) -> T,
    ) -> T {
        program.with_shapes(|shapes| {
            work(&mut Accesses {
                shapes,
                probes,
                types,
                functions,
                variables: &mut self.variables,
                scopes: HashMap::new(),
                source: None,
            })
        })
    }

    /// Adds the captures to the `probes`. Their sizes are yet to be fitted to a record.
    pub fn new(
        tracer: &Tracer,
        (program, functions): Defined<'_>,
        probes: &mut [Probe],
        types: &mut TypeTable,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self> {
        let (options, mut captures) = (&tracer.options, Self::default());
        let limits = Limits::new(options)?;
        if let (Some(first), Some(_)) = (options.captures.first(), tracer.custom_generator()) {
            let error =
                Error::new("cannot capture: a generator written in C makes its own records");
            return Err(error
                .at(&first.pattern.place)
                .help("leave out the generator, or `capture`"));
        }
        let has_contents =
            limits.strings.is_some() && probes.iter().any(|it| it.definition.patched);
        if options.captures.is_empty() && !has_contents {
            return Ok(captures);
        }
        let (asked, found, described) =
            captures.access((program, functions), probes, types, |accesses| {
                let (names, mut asked, mut found) =
                    (Names::new(accesses.probes), Vec::new(), Vec::new());
                for list in &options.captures {
                    accesses.add_list(list, &names, limits, &mut asked, warnings)?;
                }
                let patched = accesses
                    .probes
                    .iter()
                    .enumerate()
                    .filter(|(_, it)| it.definition.patched);
                for ((index, probe), most) in patched.filter_map(|it| Some((it, limits.strings?))) {
                    for &point in probe.points() {
                        let site = Site {
                            probe: index,
                            point,
                            aliased: false,
                        };
                        found.extend(accesses.contents_of_values(Seeker { site, most }));
                    }
                }
                Ok::<_, Error>((asked, found, std::mem::take(accesses.shapes.types())))
            })?;
        let asked = asked.into_iter().map(|mut draft| {
            draft.capture.ty = types.import(&described, draft.capture.ty);
            draft
        });
        let mut drafts: Vec<_> = asked.chain(found).collect();
        drafts.sort_by_key(|draft| draft.capture.at_return);
        for Draft {
            probe,
            capture,
            way,
        } in drafts
        {
            probes[probe].extras.captures.push(capture);
            captures.ways.entry(probe).or_default().push(way);
        }
        Ok(captures)
    }
}

#[derive(Clone, Copy)]
struct Limits {
    counted: u32,
    strings: Option<u32>,
}

impl Limits {
    fn new(options: &Options) -> Result<Self> {
        let asked = options.capture_bytes.as_ref();
        if let Some(asked) = asked.filter(|it| !(1..=MAX_BYTES).contains(&it.value)) {
            let error = Error::new(format!(
                "cannot capture {} bytes of each array",
                asked.value
            ));
            let help =
                format!("they are copied to the traced call's stack, so ask for 1 to {MAX_BYTES}");
            return Err(error.at(&asked.place).help(help));
        }
        let strings = options.strings.as_ref().map(|it| it.value.min(MAX_BYTES));
        Ok(Self {
            counted: asked.map_or(USUAL_BYTES, |it| it.value),
            strings: strings.filter(|&bytes| bytes > 0),
        })
    }
}

impl Accesses<'_, '_, '_> {
    fn add_list(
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
        if as_text || is_text {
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
