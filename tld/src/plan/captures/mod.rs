//! What the target reads of the program's memory: for `--capture`, for Rust's strings, and for a script.

mod access;
mod contents;
mod expressions;

use std::collections::{BTreeMap, HashMap};

pub use self::access::{Accesses, Load, Number, Place, Reading};
use self::contents::Seeker;
use super::selection::Names;
use crate::abi::TypeTable;
use crate::config::{Options, Tracer};
use crate::error::{Error, Result, Warning};
use crate::program::{Function, Program, Variable};
use crate::query::script::Site;
use crate::schema::{Capture, Probe};

/// The bytes of a counted array or a string, unless `--capture-bytes` is given.
const USUAL_BYTES: u32 = 64;
/// A record is put together on the stack of the traced call.
const MAX_BYTES: u32 = 1024;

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
