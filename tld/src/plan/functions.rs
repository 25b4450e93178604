//! Chooses the functions that get a shim.

use super::fields::field;
use super::selection::Names;
use crate::config::{Claims, Selector, Tracer};
use crate::error::{Error, Result, Warning};
use crate::program::users_c::Compiler;
use crate::program::{Binding, Function, Program, Signature, TypeTable, written};
use crate::schema::{DEFAULT_PROVIDER, Probe, ProbeKind};
use crate::select::Level;

/// A function with a shim.
#[derive(Clone, Debug)]
pub struct Traced {
    pub symbol: String,
    /// Its index in the schema.
    pub probe: usize,
    pub signature: Signature,
    /// The symbol of the shim, and of what the shim calls.
    pub shim: String,
    pub real: String,
    /// Whether the linker is given `--wrap` for it.
    pub wrap: bool,
    /// How many words of unnamed arguments a variadic function's shim passes on.
    pub extra_words: u32,
}

pub struct Chosen {
    pub functions: Vec<Traced>,
    pub probes: Vec<Probe>,
    pub warnings: Vec<Warning>,
}

pub fn choose(
    tracer: &Tracer,
    program: &Program,
    compiler: Compiler<'_>,
    types: &mut TypeTable,
) -> Result<Chosen> {
    let options = &tracer.options;
    let claims = tracer.claims(|symbol| program.defines(symbol) || program.references(symbol));
    let candidates: Vec<&Function> = program
        .functions()
        .iter()
        .filter(|function| can_wrap(function))
        .collect();
    let unsigned = candidates
        .iter()
        .map(|function| probe(function, None, &claims, types));
    let unsigned = unsigned.collect::<Result<Vec<_>>>()?;
    let names = Names::new(&unsigned);
    let missing = |selector: &Selector| {
        let pattern = selector.pattern.value.as_str();
        Error::new(format!("no function `{pattern}` in this program"))
            .at(&selector.pattern.place)
            .help("`tld list` shows the functions of a program")
            .suggest(pattern, unsigned.iter().map(|probe| probe.name.as_str()))
    };
    let traced = names.select_all(&options.traces, missing)?;
    let excluded = names.select_all(&options.excludes, missing)?;
    let levels = options.levels.unwrap_or_default();
    let wanted = (0..candidates.len()).filter(|&index| {
        traced[index] && !excluded[index] && levels.contains(unsigned[index].level)
    });
    let wanted: Vec<&Function> = wanted.map(|index| candidates[index]).collect();

    let mut signatures = program.signatures(
        wanted.iter().map(|function| function.symbol.as_str()),
        types,
    )?;
    written::complete_signatures(&mut signatures, tracer, compiler, types)?;
    let mut chosen = Chosen {
        functions: Vec::new(),
        probes: Vec::new(),
        warnings: Vec::new(),
    };
    for function in wanted {
        let symbol = &function.symbol;
        let refusal = match signatures.remove(symbol) {
            Some(Ok(signature)) if !signature.variadic => {
                chosen
                    .probes
                    .push(probe(function, Some(&signature), &claims, types)?);
                chosen.functions.push(Traced {
                    symbol: symbol.clone(),
                    probe: chosen.functions.len(),
                    signature,
                    shim: format!("__wrap_{symbol}"),
                    real: format!("__real_{symbol}"),
                    wrap: true,
                    extra_words: 0,
                });
                continue;
            }
            Some(Err(refusal)) => {
                Error::new(format!("cannot trace `{}`: {refusal}", function.name))
                    .help(refusal.remedy())
            }
            _ => Error::new(format!("cannot trace `{}`: it is variadic", function.name)),
        };
        let names_it = |selector: &&Selector| {
            !selector.optional && selector.pattern.value.exact_name() == Some(&function.name)
        };
        match options.traces.iter().find(names_it) {
            Some(selector) => return Err(refusal.at(&selector.pattern.place)),
            None => chosen.warnings.push(refusal),
        }
    }
    Ok(chosen)
}

fn can_wrap(function: &Function) -> bool {
    let symbol = &function.symbol;
    function.binding != Binding::Local
        && symbol
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !["__tld_", "tld_port_", "__wrap_", "__real_"]
            .iter()
            .any(|ours| symbol.starts_with(ours))
}

/// The function as a probe. Without a signature it has just its names, which patterns can match.
fn probe(
    function: &Function,
    signature: Option<&Signature>,
    claims: &Claims<'_>,
    types: &TypeTable,
) -> Result<Probe> {
    let parameters = signature.map_or(&[][..], |signature| &signature.parameters);
    let names: Vec<&str> = parameters
        .iter()
        .map(|parameter| parameter.name.as_str())
        .collect();
    let claim = claims.of(&function.name, signature.map(|_| &names[..]))?;
    let returns = signature.is_none_or(|signature| !signature.noreturn);
    Ok(Probe {
        kind: if returns {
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
        ret: signature
            .and_then(|signature| signature.returns)
            .filter(|_| returns)
            .map(|ty| field("", ty, types)),
    })
}
