//! Chooses the functions that get a shim, and accounts for the rest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use super::account::{Account, Gap};
use super::candidates::{self, Candidate};
use super::cpp_names;
use super::fields::field;
use super::routes::{Router, Routes, Served};
use super::selection::{Names, advice};
use super::thunks::{Thunk, Thunks};
use super::variadics::{Rest, Variadics};
use super::ways::{Examiner, Way};
use crate::abi::{Parameter, Passing, Signature, TypeTable};
use crate::config::{Claims, Generator, Selector, Tracer};
use crate::error::{Error, Result};
use crate::program::{Binding, Function, Program, Signatures, Startup};
use crate::query::spellings;
use crate::schema::{DEFAULT_PROVIDER, Probe, ProbeKind};
use crate::select::{Level, Pattern};

/// Before a symbol that has no `--wrap`, this names the real function in generated code, where
/// the plain name could clash with a header's declaration. It is taken off the compiled object.
pub const UNWRAPPED: &str = "__tld_real_";

/// A function with a shim.
#[derive(Clone, Debug)]
pub struct Traced {
    pub symbol: String,
    /// Its index in the schema.
    pub probe: usize,
    /// The shim's signature. One that a thunk calls only to record the entry seldom has a result.
    pub signature: Signature,
    pub passing: Passing,
    /// The symbol that the program's references lead to: the shim, or a thunk before it.
    pub entry: String,
    /// The symbol of the shim, and of what the shim calls.
    pub shim: String,
    pub real: String,
    /// Whether the linker is given `--wrap` for it.
    pub wrap: bool,
    pub rest: Rest,
}

#[derive(Default)]
pub struct Chosen {
    pub functions: Vec<Traced>,
    pub probes: Vec<Probe>,
    /// Every function that the patterns match, traced or not, as a probe without arguments.
    pub matched: Vec<Probe>,
    pub routes: Routes,
    pub thunks: Vec<Thunk>,
    pub account: Account,
    pub startup: Startup,
}

/// A function that the patterns match.
struct Wanted<'a> {
    candidate: Candidate,
    /// The selector that spells its name out, if one does.
    named_by: Option<&'a Selector>,
}

/// `complete` may add the signatures that the program's DWARF lacks. A pattern may match nothing but
/// `statics`.
pub fn choose(
    tracer: &Tracer,
    program: &Program,
    statics: &[Probe],
    is_hosted: bool,
    complete: impl FnOnce(&mut Signatures, &mut TypeTable) -> Result<()>,
    types: &mut TypeTable,
) -> Result<Chosen> {
    let claims = tracer.claims(|symbol| program.defines(symbol) || program.references(symbol));
    let mut chosen = Chosen::default();
    let (wanted, inlined) = select(tracer, program, statics, &claims, &mut chosen.matched)?;
    let mut examiner = Examiner::new(program, is_hosted)?;
    let mut possible = Vec::new();
    for wanted @ Wanted {
        candidate,
        named_by,
    } in &wanted
    {
        let symbol = &candidate.function.symbol;
        let is_demanded = named_by.is_some_and(|selector| !selector.optional);
        if is_demanded {
            chosen.account.insist_on(symbol);
        }
        let obstacle = match &candidate.absence {
            Some(Gap::NotInImage | Gap::Undefined)
                if named_by.is_some_and(|selector| selector.optional) =>
            {
                continue;
            }
            Some(gap) => Some(gap.clone()),
            None => examiner.obstacle(&candidate.function, named_by.is_some(), is_demanded)?,
        };
        match obstacle {
            Some(gap) => chosen.account.add(symbol, gap),
            None => possible.push(wanted),
        }
    }

    let mut signatures = program.signatures(
        possible
            .iter()
            .map(|wanted| wanted.candidate.function.symbol.as_str()),
        types,
    )?;
    let compiled: HashSet<String> = (signatures.iter())
        .filter(|(_, found)| {
            found
                .as_ref()
                .is_ok_and(|signature| signature.is_definition)
        })
        .map(|(symbol, _)| symbol.clone())
        .collect();
    complete(&mut signatures, types)?;
    program.add_standard_signatures(&mut signatures, types);

    // A script is held to integer registers only where no probe has a floating-point value.
    let script_uses_floats = tracer.options.script.is_some() && types.types().has_floats();
    let is_custom = matches!(tracer.generator, Generator::Custom(_));
    let mut thunks = Thunks::new(&program.cpu, is_custom || script_uses_floats);
    let variadics = Variadics::new(program, &signatures, is_custom);
    let mut traced = Vec::new();
    for wanted @ Wanted {
        candidate,
        named_by,
    } in possible
    {
        let Candidate { function, .. } = candidate;
        let way = match (signatures.remove(&function.symbol), named_by) {
            (Some(Ok(signature)), _) => {
                let way = examiner.way(
                    function,
                    &signature,
                    variadics.rest(function, &signature),
                    compiled.contains(&function.symbol),
                    named_by.is_some(),
                )?;
                way.map(|way| (signature, way))
            }
            (Some(Err(refusal)), Some(selector)) if !selector.optional => {
                let message = format!("cannot trace `{}`: {refusal}", function.name);
                return Err(Error::new(message)
                    .help(refusal.remedy())
                    .at(&selector.pattern.place));
            }
            (Some(Err(refusal)), _) => Err(Gap::Refused(refusal)),
            (None, _) => continue,
        };
        let added = way.and_then(|(signature, way)| {
            let entry_only = if let Way::Jump(gap) = &way {
                Some(gap.clone())
            } else {
                None
            };
            Ok((
                shim_for(function, signature, way, program, &mut thunks, types)?,
                entry_only,
            ))
        });
        let (mut shim, entry_only) = match added {
            Ok(added) => added,
            Err(gap) => {
                chosen.account.add(&function.symbol, gap);
                continue;
            }
        };
        shim.probe = chosen.probes.len();
        let records_exit = entry_only.is_none() && !shim.signature.noreturn;
        chosen.probes.push(probe(
            function,
            Some(&shim.signature),
            records_exit,
            &claims,
            types,
        )?);
        let from_lto = (program.has_lto && !shim.wrap).then_some(Gap::FromLto);
        chosen.functions.push(shim);
        traced.push(wanted);

        let copies = inlined
            .get(&function.symbol)
            .map(|&count| Gap::Inlined(count));

        for gap in [entry_only, copies, from_lto]
            .into_iter()
            .flatten()
            .chain(candidate.diversions.iter().cloned())
        {
            chosen.account.add(&function.symbol, gap);
        }
    }

    let served = serve(&traced, &mut examiner, &mut chosen.account)?;
    let router = Router {
        program,
        startup: &examiner.startup,
        served: &served,
        functions: &mut chosen.functions,
        thunks: &mut thunks,
        account: &mut chosen.account,
    };
    chosen.routes = router.routes()?;
    chosen.thunks = thunks.finish();
    chosen.startup = examiner.startup;
    Ok(chosen)
}

/// The functions that the patterns match, and how many inlined copies each has.
fn select<'a>(
    tracer: &'a Tracer,
    program: &Program,
    statics: &[Probe],
    claims: &Claims<'_>,
    matched: &mut Vec<Probe>,
) -> Result<(Vec<Wanted<'a>>, BTreeMap<String, u32>)> {
    let options = &tracer.options;
    // A function that is inlined everywhere is known only to the DWARF, all of which must be read.
    let is_plain = |selector: &Selector| {
        let name = selector.pattern.value.exact_name();
        name.is_some_and(|name| selector.optional || program.function(name).is_some())
    };
    let reads_all = !options.traces.iter().chain(&options.excludes).all(is_plain);
    let mut inlined = if reads_all {
        program.inlined_copies(None)
    } else {
        BTreeMap::new()
    };
    let mut candidates = candidates::gather(program, &inlined);
    if tracer.custom_generator().is_none() {
        candidates.retain(|candidate| !super::shell::is_replaced(&candidate.function.symbol));
    }
    let no_types = TypeTable::default();
    let unsigned = candidates
        .iter()
        .map(|candidate| probe(&candidate.function, None, true, claims, &no_types));
    let mut unsigned = unsigned.collect::<Result<Vec<_>>>()?;
    unsigned.extend_from_slice(statics);
    let names = Names::new(&unsigned);
    let missing = |selector: &Selector| {
        let pattern = selector.pattern.value.as_str();
        let what = if statics.is_empty() {
            "function"
        } else {
            "function or probe"
        };
        let error = Error::new(format!("no {what} `{pattern}` in this program"))
            .at(&selector.pattern.place);
        let as_name = Pattern::new(format!("\"{pattern}\""));
        if pattern.contains("::") && !names.select(&as_name).is_empty() {
            return error.help(format!(
                "this reads as provider::point; for a C++ name write `fbt:{}`",
                as_name.as_str()
            ));
        }
        let functions = unsigned.iter().map(|probe| probe.name.as_str());
        match cpp_names::pattern_for(pattern, functions) {
            Some(meant) => error.help(format!("did you mean `{meant}`?")),
            None => error
                .help(advice(&selector.pattern.value))
                .suggest(pattern, spellings(&unsigned).iter().map(String::as_str)),
        }
    };
    let traced = names.select_all(&options.traces, missing)?;
    let excludes = options.excludes.iter().map(|selector| Selector {
        optional: selector.optional || selector.pattern.value.exact_name().is_none(),
        ..selector.clone()
    });
    let excluded = names.select_all(&excludes.collect::<Vec<_>>(), missing)?;
    let mut named_by = vec![None::<&Selector>; candidates.len()];
    for selector in options
        .traces
        .iter()
        .filter(|selector| selector.pattern.value.exact_name().is_some())
    {
        let found = names.select(&selector.pattern.value).into_iter();
        for index in found.filter(|&index| index < candidates.len()) {
            // A provider's name for several functions asks for those that can be traced.
            let exact = selector.pattern.value.exact_name();
            let Function { name, symbol, .. } = &candidates[index].function;
            if (exact == Some(name) || exact == Some(symbol))
                && named_by[index].is_none_or(|known| known.optional)
            {
                named_by[index] = Some(selector);
            }
        }
    }

    let levels = options.levels.unwrap_or_default();
    let mut wanted = Vec::new();
    for (index, (candidate, probe)) in candidates.into_iter().zip(&unsigned).enumerate() {
        if traced[index] && !excluded[index] && levels.contains(probe.level) {
            matched.push(probe.clone());
            wanted.push(Wanted {
                candidate,
                named_by: named_by[index],
            });
        }
    }
    if !reads_all {
        let functions = wanted
            .iter()
            .map(|wanted| &wanted.candidate.function)
            .filter(|function| !function.imported);
        inlined = program.inlined_copies(Some(
            &functions
                .map(|function| function.symbol.as_str())
                .collect::<Vec<_>>(),
        ));
    }
    Ok((wanted, inlined))
}

fn shim_for(
    function: &Function,
    mut signature: Signature,
    way: Way,
    program: &Program,
    thunks: &mut Thunks,
    types: &mut TypeTable,
) -> Result<Traced, Gap> {
    let symbol = &function.symbol;
    let mut passed = signature.clone();
    let rest = match &way {
        Way::Call(rest) => rest.clone(),
        Way::Jump(_) => Rest::Words(0),
    };
    passed
        .parameters
        .extend((0..rest.words()).map(|_| Parameter {
            name: String::new(),
            ty: types.pointer("void*".into(), program.cpu.pointer_size()),
        }));
    let mut passing = program.cpu.passing(&passed, types);
    if let Way::Jump(_) = way {
        // The address of a large result moves the arguments along, so that type must stay.
        signature.returns = signature.returns.filter(|_| passing.result_address_first);
        (passing.integer_results, passing.float_results) = (0, 0);
    }
    // Where `--wrap` cannot be used, references are redirected one by one.
    let (entry, real) = if program.wrapped_by_user.contains(symbol) {
        ("__tld_wrap_", "__wrap_")
    } else if program.is_hidden_by_lto(function) {
        ("__tld_wrap_", UNWRAPPED)
    } else {
        ("__wrap_", "__real_")
    };
    let mut traced = Traced {
        symbol: symbol.clone(),
        probe: 0,
        passing,
        signature,
        entry: format!("{entry}{symbol}"),
        shim: format!("{entry}{symbol}"),
        real: match &rest {
            Rest::Words(_) => format!("{real}{symbol}"),
            Rest::List(twin) => format!("{UNWRAPPED}{twin}"),
        },
        wrap: entry == "__wrap_",
        rest,
    };
    match way {
        Way::Jump(_) if !thunks.jumping(&mut traced) => Err(Gap::NoThunk),
        _ => Ok(traced),
    }
}

/// The shims for each name of each traced function. A name without its own uses another's.
fn serve(
    traced: &[&Wanted<'_>],
    examiner: &mut Examiner<'_>,
    account: &mut Account,
) -> Result<HashMap<String, Served>> {
    let mut order: Vec<_> = traced.iter().enumerate().collect();
    order.sort_by_key(|(_, wanted)| {
        let Function {
            symbol, binding, ..
        } = &wanted.candidate.function;
        (
            Reverse(wanted.named_by.is_some()),
            symbol.starts_with('_'),
            *binding != Binding::Global,
        )
    });
    let mut served: HashMap<String, Served> = HashMap::new();
    for (index, wanted) in order {
        let function = &wanted.candidate.function;
        let own = Served {
            calls: index,
            pointers: index,
        };
        served.entry(function.symbol.clone()).or_insert(own).calls = index;
        for alias in examiner.names_of(function)? {
            if account.of(alias).is_empty() || matches!(account.of(alias), [Gap::Refused(_)]) {
                served.entry(alias.into()).or_insert(own);
            }
        }
    }
    Ok(served)
}

/// The function as a probe. Without a signature it has just its names, which patterns can match.
fn probe(
    function: &Function,
    signature: Option<&Signature>,
    records_exit: bool,
    claims: &Claims<'_>,
    types: &TypeTable,
) -> Result<Probe> {
    let parameters = signature.map_or(&[][..], |signature| &signature.parameters);
    let names: Vec<&str> = parameters
        .iter()
        .map(|parameter| parameter.name.as_str())
        .collect();
    let claim = claims.of(&function.name, signature.map(|_| &names[..]))?;
    Ok(Probe {
        kind: if records_exit {
            ProbeKind::Function
        } else {
            ProbeKind::EntryOnly
        },
        provider: claim
            .as_ref()
            .map_or(DEFAULT_PROVIDER.into(), |claim| claim.provider.clone()),
        name: function.name.clone(),
        symbol: (function.symbol != function.name).then(|| function.symbol.clone()),
        level: claim.as_ref().map_or(Level::FUNCTION, |claim| claim.level),
        alias: claim.and_then(|claim| claim.alias),
        args: parameters
            .iter()
            .map(|parameter| field(&parameter.name, parameter.ty, types))
            .collect(),
        variadic: signature.is_some_and(|signature| signature.variadic),
        definition: Default::default(),
        ret: signature
            .and_then(|signature| signature.returns)
            .filter(|_| records_exit)
            .map(|ty| field("", ty, types)),
    })
}
