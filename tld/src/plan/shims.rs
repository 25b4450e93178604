//! Gives functions their shims, and accounts for what those miss.

use std::collections::HashSet;

use super::account::Account;
use super::candidates::FunctionId;
use super::choice::Chosen;
use super::examiner::Examiner;
use super::gap::Gap;
use super::routes::{self, Router};
use super::rust_shims::Bodies;
use super::thunks::Thunks;
use super::traced::{Interception, Traced, UNWRAPPED};
use super::variadics::{Rest, Variadics};
use super::wanted::{self, Wanted};
use crate::abi::{Parameter, Signature, TypeTable};
use crate::config::{Claims, Tracer};
use crate::error::{Error, Result};
use crate::program::{Program, Signatures, Startup};

/// A function that nothing keeps from being traced, and its signature.
pub struct Signed<'a> {
    pub wanted: &'a Wanted<'a>,
    signature: Signature,
    /// Whether the program's DWARF has its definition.
    is_compiled: bool,
    /// How a shim passes on its unnamed arguments, if one can.
    rest: Option<Rest>,
}

pub struct Shimmer<'a> {
    tracer: &'a Tracer,
    program: &'a Program,
    claims: &'a Claims<'a>,
    examiner: Examiner<'a>,
    is_hosted: bool,
    /// Why functions can have no shim at all.
    refused: Vec<(FunctionId, Gap)>,
    /// For each that the user has named and that has no signature, the error that says so.
    unsigned: Vec<(FunctionId, Error)>,
}

impl<'a> Shimmer<'a> {
    pub fn new(
        tracer: &'a Tracer,
        program: &'a Program,
        claims: &'a Claims<'a>,
        examiner: Examiner<'a>,
        is_hosted: bool,
    ) -> Self {
        Self {
            tracer,
            program,
            claims,
            examiner,
            is_hosted,
            refused: Vec::new(),
            unsigned: Vec::new(),
        }
    }

    pub fn startup(&self) -> &Startup {
        &self.examiner.startup
    }

    /// Gives the errors for the functions that were named and have no signature.
    pub fn finish(self, chosen: &mut Chosen) -> Vec<(FunctionId, Error)> {
        chosen.startup = self.examiner.startup;
        self.unsigned
    }

    /// Leaves out what cannot be traced, whatever its signature.
    fn screen<'w>(&mut self, wanted: &[&'w Wanted<'w>]) -> Result<Vec<&'w Wanted<'w>>> {
        let mut possible = Vec::new();
        for &each in wanted {
            let candidate = &each.candidate;
            let (is_named, is_demanded) = (each.named_by.is_some(), each.demanded_by().is_some());
            let obstacle = match &candidate.absence {
                // A library set names functions that a program need not have.
                Some(Gap::NotInImage | Gap::Undefined) if is_named && !is_demanded => continue,
                Some(gap) => Some(gap.clone()),
                None => self
                    .examiner
                    .obstacle(&candidate.function, is_named, is_demanded)?,
            };
            match obstacle {
                Some(gap) => self.refused.push((candidate.id, gap)),
                None => possible.push(each),
            }
        }
        Ok(possible)
    }

    /// Finds signatures, and leaves out what has none. `patchable` may be traced by patches.
    pub fn sign<'w>(
        &mut self,
        wanted: &[&'w Wanted<'w>],
        patchable: impl Iterator<Item = &'w Wanted<'w>>,
        complete: impl FnOnce(&mut Signatures, &mut TypeTable) -> Result<()>,
        types: &mut TypeTable,
    ) -> Result<Vec<Signed<'w>>> {
        let possible = self.screen(wanted)?;
        let symbols = possible
            .iter()
            .map(|wanted| wanted.candidate.function.symbol.as_str());
        let mut signatures = self.program.signatures(symbols, types)?;
        let compiled: HashSet<String> = (signatures.iter())
            .filter(|(_, found)| {
                found
                    .as_ref()
                    .is_ok_and(|signature| signature.is_definition)
            })
            .map(|(symbol, _)| symbol.clone())
            .collect();
        complete(&mut signatures, types)?;
        self.program.add_standard_signatures(&mut signatures, types);

        let variadics = Variadics::new(
            self.program,
            &signatures,
            patchable.map(|each| &each.candidate.function),
            self.tracer.custom_generator().is_some(),
        );
        let mut signed = Vec::new();
        for wanted in possible {
            let function = &wanted.candidate.function;
            match (
                signatures.get(&function.symbol).cloned(),
                wanted.demanded_by(),
            ) {
                (Some(Ok(signature)), _) => signed.push(Signed {
                    wanted,
                    is_compiled: compiled.contains(&function.symbol),
                    rest: variadics.rest(function, &signature),
                    signature,
                }),
                (Some(Err(refusal)), selector) => {
                    let id = wanted.candidate.id;
                    self.unsigned.extend(selector.map(|selector| {
                        let message = format!("cannot trace `{}`: {refusal}", function.name);
                        let error = Error::new(message).help(refusal.remedy());
                        (id, error.at(&selector.pattern.place))
                    }));
                    self.refused.push((id, Gap::Refused(refusal)));
                }
                (None, _) => {}
            }
        }
        Ok(signed)
    }

    /// Gives each of `signed` its interception and its probe, and opens an account for `all`.
    pub fn intercept(
        &mut self,
        all: &[Wanted<'_>],
        signed: &[Signed<'_>],
        types: &mut TypeTable,
    ) -> Result<Chosen> {
        let mut chosen = Chosen {
            account: Account::open(all),
            ..Chosen::default()
        };
        for (id, gap) in &self.refused {
            chosen.account.add(*id, gap.clone());
        }
        // A script is held to integer registers only where no probe has a floating-point value.
        let script_uses_floats = self.tracer.options.script.is_some() && types.passes_floats();
        let is_custom = self.tracer.custom_generator().is_some();
        let mut thunks = Thunks::new(&self.program.cpu, is_custom || script_uses_floats);
        let mut bodies = Bodies::new(self.tracer, self.program, self.is_hosted);
        let mut traced = Vec::new();
        for each in signed {
            let (wanted, candidate) = (each.wanted, &each.wanted.candidate);
            let hindrance = (self.examiner.against_calling(
                &candidate.function,
                each.is_compiled,
                wanted.named_by.is_some(),
            )?)
            .or(each.rest.is_none().then_some(Gap::Variadic));
            if hindrance == Some(Gap::Naked) {
                chosen.account.add(candidate.id, Gap::Naked);
                continue;
            }
            let mut function = self.shim_for(each, hindrance.is_none(), &mut bodies, types);
            function.probe = chosen.probes.len();
            if hindrance.is_some() && !thunks.jumping(&mut function) {
                chosen.account.add(candidate.id, Gap::NoThunk);
                continue;
            }
            let records_exit = hindrance.is_none() && !function.signature.noreturn;
            let probe = wanted::probe(
                candidate,
                Some(&function.signature),
                records_exit,
                self.claims,
                types,
            )?;
            let from_lto = (self.program.has_lto && !function.wrap).then_some(Gap::FromLto);
            for gap in hindrance
                .into_iter()
                .chain(candidate.diversions.iter().cloned())
                .chain(from_lto)
                .chain(candidate.function.is_exported.then_some(Gap::Exported))
            {
                chosen.account.add(candidate.id, gap);
            }
            (chosen.defined).insert(function.probe, candidate.function.clone());
            chosen.probes.push(probe);
            chosen.functions.push(function);
            traced.push(wanted);
        }
        chosen.warnings = bodies.warnings();
        self.route(all, &traced, thunks, chosen)
    }

    /// `calls` says that the shim may call the function. If not, a thunk must jump to it.
    fn shim_for(
        &self,
        signed: &Signed<'_>,
        calls: bool,
        bodies: &mut Bodies<'_>,
        types: &mut TypeTable,
    ) -> Traced {
        let (wanted, mut signature) = (signed.wanted, signed.signature.clone());
        let (program, function) = (self.program, &wanted.candidate.function);
        let symbol = &function.symbol;
        let rest = signed
            .rest
            .clone()
            .filter(|_| calls)
            .unwrap_or(Rest::Words(0));
        let mut passed = signature.clone();
        passed
            .parameters
            .extend((0..rest.words()).map(|_| Parameter {
                name: String::new(),
                ty: types.pointer("void*".into(), program.cpu.pointer_size()),
            }));
        let mut passing = program.cpu.passing(&passed, types);
        // `va_start` has to save the floating-point registers, on CPUs where those may be in the list.
        passing.has_floats |= matches!(rest, Rest::List(_));
        if !calls {
            // The address of a large result moves the arguments along, so that type must stay.
            signature.returns = signature.returns.filter(|_| passing.result_address_first);
            (passing.integer_results, passing.float_results) = (0, 0);
        }
        let records_caller = wanted.unsigned.extras.has_caller;
        let body = bodies.choose(
            symbol,
            &signature,
            passing,
            types,
            records_caller || wanted.captured.is_some(),
        );
        // Where `--wrap` cannot be used, references are redirected one by one.
        let (entry, real) =
            if program.wrapped_by_user.contains(symbol) && function.version.is_none() {
                ("__tld_wrap_", "__wrap_")
            } else if !program.can_be_wrapped(function) {
                ("__tld_wrap_", UNWRAPPED)
            } else {
                ("__wrap_", "__real_")
            };
        // Calling a name that the link assigns could lead to the shim of the function that it stands for.
        let mut assigned = self.examiner.assigned_names.iter();
        let original = assigned.find(|(name, _)| name.symbol == *symbol);
        let callee = original
            .map_or(function, |(_, original)| original)
            .linked_name();
        let symbol = &function.linked_name().replace(['@', '.'], "_");
        Traced {
            callee,
            symbol: symbol.clone(),
            id: wanted.candidate.id,
            probe: 0,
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
            records_caller,
            rest,
        }
    }

    /// Leads the program's references to the shims.
    fn route(
        &mut self,
        all: &[Wanted<'_>],
        traced: &[&Wanted<'_>],
        mut thunks: Thunks,
        mut chosen: Chosen,
    ) -> Result<Chosen> {
        // An alias that lacks only a signature can share a shim, but not one with another obstacle.
        let is_barred = |id| !matches!(chosen.account.of(id), [] | [Gap::Refused(_)]);
        let barred = all.iter().filter(|each| is_barred(each.candidate.id));
        let barred: HashSet<_> = barred
            .map(|each| &*each.candidate.function.symbol)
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
        Ok(chosen)
    }
}
