//! The schema's table of call sites, which only the linked image can give.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;

use object::{Object, ObjectSymbol};

use crate::arch::Cpu;
use crate::error::{Result, Warning};
use crate::patch::{Callee, Survey};
use crate::plan::Plan;
use crate::program::{Program, source_places};
use crate::schema::call_sites::{CallSites, Place, Site};

/// What a return address of 64 bits is counted from: see `callers.c.j2`.
const ANCHOR: &str = "__tld_gates";

/// Room for the calls that tracing itself adds, and for those of each shim.
const SPARE_BYTES: usize = 8 << 10;
const SPARE_BYTES_PER_PROBE: usize = 32;

pub fn are_recorded(plan: &Plan) -> bool {
    let mut probes = plan.schema.probes.iter();
    probes.any(|probe| probe.extras.has_caller)
}

/// Pads the schema, since the program may hold a copy of it. The plain link shows how much.
pub fn reserve(plan: &mut Plan, program: &Program) -> Result<()> {
    let Some(plain) = program.image_bytes().filter(|_| are_recorded(plan)) else {
        return Ok(());
    };
    let shimmed = (plan.functions.iter())
        .filter_map(|function| Some((function.probe, program.function(&function.symbol)?.value?)));
    let patched = (plan.patches.iter())
        .filter(|request| request.probe < plan.schema.probes.len())
        .map(|request| (request.probe, request.symbol_value));
    let callees = shimmed
        .chain(patched)
        .map(|(probe, value)| callee(probe, value, false));
    let expected = table(plan, plain, &program.cpu, callees.collect())?;
    let bytes = serde_json::to_string(&expected).map_or(0, |text| text.len());
    let spare = SPARE_BYTES + SPARE_BYTES_PER_PROBE * plan.schema.probes.len();
    plan.schema_room = plan.schema_text().len() + bytes + bytes / 4 + spare;
    Ok(())
}

/// `linked` has its symbols and no patches, and the schema has the addresses of patched functions.
pub fn fill_in(plan: &mut Plan, linked: &[u8], cpu: &Cpu) -> Result<()> {
    let Ok(image) = object::File::parse(linked) else {
        return Ok(());
    };
    let symbols = image.symbols().filter(|symbol| !symbol.is_undefined());
    let values: HashMap<_, _> = symbols
        .filter_map(|symbol| Some((symbol.name().ok()?, symbol.address())))
        .collect();
    let mut thunks = HashMap::<_, Vec<_>>::new();
    for thunk in &plan.thunks {
        let value = values.get(thunk.symbol.as_str());
        (thunks.entry(&thunk.shim).or_default()).extend(value.map(|&value| (thunk, value)));
    }
    let shimmed = plan.functions.iter().filter_map(|function| {
        let mut callee = callee(function.probe, *values.get(function.shim.as_str())?, false);
        for &(thunk, value) in thunks.get(&function.shim).into_iter().flatten() {
            match thunk.symbol == function.entry {
                true => callee.shared_thunks.push(value),
                false => callee.thunks.push(value),
            }
        }
        Some(callee)
    });
    let patched = plan.patches.iter().filter_map(|request| {
        let address = plan.schema.probes.get(request.probe)?.definition.address?;
        Some(callee(request.probe, address.0.into(), true))
    });
    plan.schema.call_sites = table(plan, linked, cpu, shimmed.chain(patched).collect())?;
    if plan.schema_text().len() > plan.schema_room {
        plan.schema.call_sites = CallSites::default();
        let warning = Warning::new("no caller will be known: their table has outgrown its room");
        plan.warnings
            .push(warning.help("this is a fault in tld: please report it"));
    }
    Ok(())
}

fn callee(probe: usize, value: u64, is_patched: bool) -> Callee {
    Callee {
        probe,
        value,
        is_patched,
        thunks: Vec::new(),
        shared_thunks: Vec::new(),
        fronts: Vec::new(),
    }
}

fn table(plan: &Plan, bytes: &[u8], cpu: &Cpu, mut callees: Vec<Callee>) -> Result<CallSites> {
    let (Some(survey), Ok(image)) = (Survey::new(bytes, cpu)?, object::File::parse(bytes)) else {
        return Ok(CallSites::default());
    };
    callees.retain(|callee| plan.schema.probes[callee.probe].extras.has_caller);
    for callee in &mut callees {
        let fronts = plan.fronts.get(&callee.probe).into_iter().flatten();
        callee
            .fronts
            .extend(fronts.filter_map(|name| Some(image.symbol_by_name(name)?.address())));
    }
    let arrivals = survey.arrivals(&callees);
    let instructions: BTreeSet<_> = arrivals.all.iter().map(|it| it.instruction).collect();
    let in_source = source_places(&image, &instructions);
    let anchor = image
        .symbol_by_name(ANCHOR)
        .filter(|_| cpu.pointer_size() > 4);
    let anchor = anchor.map_or(0, |symbol| symbol.address());

    let (mut names, mut places, mut sites) = (Numbered::default(), Numbered::default(), Vec::new());
    for arrival in &arrivals.all {
        let outside_in = in_source
            .get(&arrival.instruction)
            .into_iter()
            .flatten()
            .rev();
        let place = outside_in.fold(None, |outer, place| {
            let function = names.number(place.function.clone());
            let file = place.file.clone().map(|file| names.number(file));
            Some(places.number(Place(function, file, place.line, outer)))
        });
        let word = arrival.return_address.wrapping_sub(anchor) as u32;
        let probe = arrival.probe.map(|probe| probe as u32);
        sites.extend(place.map(|place| Site(word, probe, place, arrival.is_jump)));
    }
    sites.sort();
    Ok(CallSites {
        names: names.list,
        places: places.list,
        sites,
        jumped_to: arrivals.jumped_to.iter().map(|&it| it as u32).collect(),
    })
}

/// A list that holds each item once.
struct Numbered<T> {
    list: Vec<T>,
    numbers: HashMap<T, u32>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self {
            list: Vec::new(),
            numbers: HashMap::new(),
        }
    }
}

impl<T: Clone + Eq + Hash> Numbered<T> {
    fn number(&mut self, item: T) -> u32 {
        *self.numbers.entry(item).or_insert_with_key(|item| {
            self.list.push(item.clone());
            self.list.len() as u32 - 1
        })
    }
}
