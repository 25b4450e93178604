//! Chooses the functions that get a shim, and accounts for the rest.

use std::collections::HashSet;

use super::account::Account;
use super::candidates::FunctionId;
use super::examiner::Examiner;
use super::gap::Gap;
use super::routes::{self, Router, Routes};
use super::rust_shims::Bodies;
use super::thunks::{Thunk, Thunks};
use super::traced::{Interception, Traced, UNWRAPPED};
use super::variadics::{Rest, Variadics};
use super::wanted::{self, Wanted};
use crate::abi::{Parameter, Signature, TypeTable};
use crate::config::{Claims, Tracer};
use crate::error::{Error, Result, Warning};
use crate::program::{Program, Signatures, Startup};
use crate::schema::Probe;

#[derive(Default)]
pub struct Chosen {
    pub functions: Vec<Traced>,
    pub probes: Vec<Probe>,
    /// Every function that the patterns match, traced or not, as a probe without arguments.
    pub matched: Vec<(FunctionId, Probe)>,
    pub routes: Routes,
    pub thunks: Vec<Thunk>,
    pub account: Account,
    pub startup: Startup,
    pub warnings: Vec<Warning>,
}

/// A function that nothing keeps from being traced, and its signature.
struct Signed<'a> {
    wanted: &'a Wanted<'a>,
    signature: Signature,
    /// Whether the program's DWARF has its definition.
    is_compiled: bool,
    /// How a shim passes on its unnamed arguments, if one can.
    rest: Option<Rest>,
}

struct Chooser<'a> {
    tracer: &'a Tracer,
    program: &'a Program,
    claims: Claims<'a>,
    examiner: Examiner<'a>,
    types: &'a mut TypeTable,
    chosen: Chosen,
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
    let wanted = wanted::select(tracer, program, statics, &claims)?;
    let examiner = Examiner::new(program, is_hosted)?;
    let mut chooser = Chooser {
        tracer,
        program,
        claims,
        examiner,
        types,
        chosen: Chosen::default(),
    };
    let possible = chooser.screen(&wanted)?;
    let signed = chooser.sign(&possible, complete)?;
    // A script is held to integer registers only where no probe has a floating-point value.
    let script_uses_floats = tracer.options.script.is_some() && chooser.types.passes_floats();
    let mut thunks = Thunks::new(
        &program.cpu,
        tracer.custom_generator().is_some() || script_uses_floats,
    );
    let traced = chooser.intercept(signed, Bodies::new(tracer, program, is_hosted), &mut thunks)?;
    chooser.route(&traced, thunks)
}

impl Chooser<'_> {
    /// Leaves out what cannot be traced, whatever its signature.
    fn screen<'w>(&mut self, wanted: &'w [Wanted<'w>]) -> Result<Vec<&'w Wanted<'w>>> {
        let mut possible = Vec::new();
        for each @ Wanted {
            candidate,
            unsigned,
            named_by,
        } in wanted
        {
            let (is_named, is_demanded) = (named_by.is_some(), each.demanded_by().is_some());
            self.chosen.matched.push((candidate.id, unsigned.clone()));
            self.chosen
                .account
                .open(candidate.id, &candidate.function.name, is_demanded);
            let obstacle = match &candidate.absence {
                // A library set names functions that a program need not have.
                Some(Gap::NotInImage | Gap::Undefined) if is_named && !is_demanded => continue,
                Some(gap) => Some(gap.clone()),
                None => self
                    .examiner
                    .obstacle(&candidate.function, is_named, is_demanded)?,
            };
            match obstacle {
                Some(gap) => self.chosen.account.add(candidate.id, gap),
                None => possible.push(each),
            }
        }
        Ok(possible)
    }

    /// Finds signatures, and leaves out what has none.
    fn sign<'w>(
        &mut self,
        possible: &[&'w Wanted<'w>],
        complete: impl FnOnce(&mut Signatures, &mut TypeTable) -> Result<()>,
    ) -> Result<Vec<Signed<'w>>> {
        let symbols = possible
            .iter()
            .map(|wanted| wanted.candidate.function.symbol.as_str());
        let mut signatures = self.program.signatures(symbols, self.types)?;
        let compiled: HashSet<String> = (signatures.iter())
            .filter(|(_, found)| {
                found
                    .as_ref()
                    .is_ok_and(|signature| signature.is_definition)
            })
            .map(|(symbol, _)| symbol.clone())
            .collect();
        complete(&mut signatures, self.types)?;
        self.program
            .add_standard_signatures(&mut signatures, self.types);

        let variadics = Variadics::new(
            self.program,
            &signatures,
            self.tracer.custom_generator().is_some(),
        );
        let mut signed = Vec::new();
        for &wanted in possible {
            let function = &wanted.candidate.function;
            match (signatures.remove(&function.symbol), wanted.demanded_by()) {
                (Some(Ok(signature)), _) => signed.push(Signed {
                    wanted,
                    is_compiled: compiled.contains(&function.symbol),
                    rest: variadics.rest(function, &signature),
                    signature,
                }),
                (Some(Err(refusal)), Some(selector)) => {
                    let message = format!("cannot trace `{}`: {refusal}", function.name);
                    return Err(Error::new(message)
                        .help(refusal.remedy())
                        .at(&selector.pattern.place));
                }
                (Some(Err(refusal)), None) => self
                    .chosen
                    .account
                    .add(wanted.candidate.id, Gap::Refused(refusal)),
                (None, _) => {}
            }
        }
        Ok(signed)
    }

    /// Gives each function its interception and its probe. Returns those that have one.
    fn intercept<'w>(
        &mut self,
        signed: Vec<Signed<'w>>,
        mut bodies: Bodies<'_>,
        thunks: &mut Thunks,
    ) -> Result<Vec<&'w Wanted<'w>>> {
        let mut traced = Vec::new();
        for each in signed {
            let (wanted, candidate) = (each.wanted, &each.wanted.candidate);
            let hindrance = (self.examiner.against_calling(
                &candidate.function,
                &each.signature,
                each.is_compiled,
                wanted.named_by.is_some(),
            )?)
            .or(each.rest.is_none().then_some(Gap::Variadic));
            if hindrance == Some(Gap::Naked) {
                self.chosen.account.add(candidate.id, Gap::Naked);
                continue;
            }
            let mut function = self.shim_for(each, hindrance.is_none(), &mut bodies);
            if hindrance.is_some() && !thunks.jumping(&mut function) {
                self.chosen.account.add(candidate.id, Gap::NoThunk);
                continue;
            }
            let records_exit = hindrance.is_none() && !function.signature.noreturn;
            let probe = wanted::probe(
                &candidate.function,
                Some(&function.signature),
                records_exit,
                &self.claims,
                self.types,
            )?;
            let from_lto = (self.program.has_lto && !function.wrap).then_some(Gap::FromLto);
            for gap in hindrance
                .into_iter()
                .chain(candidate.diversions.iter().cloned())
                .chain(from_lto)
            {
                self.chosen.account.add(candidate.id, gap);
            }
            self.chosen.probes.push(probe);
            self.chosen.functions.push(function);
            traced.push(wanted);
        }
        self.chosen.warnings = bodies.warnings();
        Ok(traced)
    }

    /// `calls` says that the shim may call the function. If not, a thunk must jump to it.
    fn shim_for(&mut self, signed: Signed<'_>, calls: bool, bodies: &mut Bodies<'_>) -> Traced {
        let Signed {
            wanted,
            mut signature,
            rest,
            ..
        } = signed;
        let (program, function) = (self.program, &wanted.candidate.function);
        let symbol = &function.symbol;
        let rest = rest.filter(|_| calls).unwrap_or(Rest::Words(0));
        let mut passed = signature.clone();
        passed.parameters.extend((0..rest.words()).map(|_| {
            Parameter {
                name: String::new(),
                ty: self
                    .types
                    .pointer("void*".into(), program.cpu.pointer_size()),
            }
        }));
        let mut passing = program.cpu.passing(&passed, self.types);
        if !calls {
            // The address of a large result moves the arguments along, so that type must stay.
            signature.returns = signature.returns.filter(|_| passing.result_address_first);
            (passing.integer_results, passing.float_results) = (0, 0);
        }
        let body = bodies.choose(symbol, &signature, passing, self.types);
        // Where `--wrap` cannot be used, references are redirected one by one.
        let (entry, real) = if program.wrapped_by_user.contains(symbol) {
            ("__tld_wrap_", "__wrap_")
        } else if program.is_hidden_by_lto(function) {
            ("__tld_wrap_", UNWRAPPED)
        } else {
            ("__wrap_", "__real_")
        };
        Traced {
            symbol: symbol.clone(),
            id: wanted.candidate.id,
            probe: self.chosen.probes.len(),
            interception: if calls {
                Interception::Shim(body)
            } else {
                Interception::Thunk(body)
            },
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
        }
    }

    /// Leads the program's references to the shims.
    fn route(mut self, traced: &[&Wanted<'_>], mut thunks: Thunks) -> Result<Chosen> {
        let mut chosen = self.chosen;
        // An alias that lacks only a signature can share a shim, but not one with another obstacle.
        let is_barred = |id| !matches!(chosen.account.of(id), [] | [Gap::Refused(_)]);
        let barred = chosen.matched.iter().filter(|(id, _)| is_barred(*id));
        let barred: HashSet<_> = barred
            .map(|(_, probe)| probe.symbol.as_ref().unwrap_or(&probe.name).as_str())
            .collect();
        let router = Router {
            program: self.program,
            shims: &routes::shims_by_symbol(traced, &mut self.examiner, &barred)?,
            startup: &self.examiner.startup,
            functions: &mut chosen.functions,
            thunks: &mut thunks,
            account: &mut chosen.account,
        };
        chosen.routes = router.routes()?;
        chosen.thunks = thunks.finish();
        chosen.startup = self.examiner.startup;
        Ok(chosen)
    }
}
