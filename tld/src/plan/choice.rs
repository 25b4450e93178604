//! Chooses each function's way in, and accounts for what the trace will lack.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::account::{Account, EarlyShim};
use super::candidates::FunctionId;
use super::examiner::Examiner;
use super::gap::{Extent, Gap};
use super::offers::{Offer, Offers};
use super::patches::{Addresses, Patcher};
use super::policy::{self, Policy};
use super::routes::Routes;
use super::shims::Shimmer;
use super::thunks::Thunk;
use super::traced::Traced;
use super::unpatchable::is_early;
use super::wanted::{self, Wanted};
use crate::abi::{Signature, TypeTable};
use crate::config::Tracer;
use crate::error::{Error, Result, Warning};
use crate::patch::Request;
use crate::program::{Function, Program, Signatures, Startup};
use crate::schema::Probe;

#[derive(Default)]
pub struct Chosen {
    /// Those with shims, whose probes come first.
    pub functions: Vec<Traced>,
    pub patches: Vec<Request>,
    /// The signature that each patched function's probe has.
    pub patched: HashMap<FunctionId, Option<Signature>>,
    pub probes: Vec<Probe>,
    /// The function of each probe.
    pub defined: HashMap<usize, Function>,
    /// Every function that the patterns match, traced or not, as a probe without arguments.
    pub matched: Vec<(FunctionId, Probe)>,
    pub routes: Routes,
    pub thunks: Vec<Thunk>,
    pub account: Account,
    pub startup: Startup,
    pub warnings: Vec<Warning>,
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
    let mut claims = tracer.claims(|symbol| program.defines(symbol) || program.references(symbol));
    if tracer.names_provider("sched") && tracer.kernel_of(program).is_some() {
        claims.handlers = program.interrupt_handlers()?;
    }
    let may_patch = policy::may_patch(tracer, program)?;
    let wanted = wanted::select(tracer, program, statics, &claims, may_patch)?;
    let present = wanted.iter().filter(|each| each.value().is_some());
    let policy = match may_patch {
        true => Policy::of(tracer, present.count()),
        false => Policy::OnlyShims,
    };
    let examiner = Examiner::new(program, is_hosted, &tracer.options)?;

    // Where patches are preferred, only what they would miss is worth the work of a shim.
    let looks_first = matches!(policy, Policy::PrefersPatches | Policy::OnlyPatches);
    let mut offers = Offers::make(&wanted, |_| looks_first, program, &examiner.startup)?;
    let mut patched = offers.values_where(|offer| match policy {
        Policy::OnlyPatches => offer.is_usable(),
        _ => offer.is_complete(&offers.types),
    });
    let may_have_shim = |each: &&Wanted<'_>| {
        (each.value())
            .is_none_or(|value| policy != Policy::OnlyPatches && !patched.contains(&value))
    };
    let rest: Vec<_> = wanted.iter().filter(may_have_shim).collect();
    let mut shimmer = Shimmer::new(tracer, program, &claims, examiner, is_hosted);
    let neighbours = wanted.iter().filter(|_| may_patch);
    let mut signed = shimmer.sign(&rest, neighbours, complete, types)?;
    let mut chosen = shimmer.intercept(&wanted, &signed, types)?;

    if !looks_first {
        let has_gap =
            |each: &&Wanted<'_>| chosen.gaps(each).iter().any(|gap| policy.would_patch(gap));
        let lacking: HashSet<_> = wanted
            .iter()
            .filter(has_gap)
            .filter_map(Wanted::value)
            .collect();
        offers = Offers::make(
            &wanted,
            |value| lacking.contains(&value),
            program,
            shimmer.startup(),
        )?;
    }
    patched.extend(offers.values_where(|offer| {
        let mut gaps = offer.functions.iter().flat_map(|each| chosen.gaps(each));
        gaps.any(|gap| policy.would_patch(gap) && offer.mends(gap, &offers.types))
    }));
    // An address has a patch or shims, and never both.
    let count = signed.len();
    signed.retain(|each| {
        each.wanted
            .value()
            .is_none_or(|value| !patched.contains(&value))
    });
    if signed.len() < count {
        chosen = shimmer.intercept(&wanted, &signed, types)?;
    }
    let unsigned = shimmer.finish(&mut chosen);

    let addresses = Addresses::new(program);
    chosen.name_shared_shims(&wanted, &addresses);
    let mut patcher = Patcher {
        addresses: &addresses,
        claims: &claims,
        described: &offers.types,
        types,
    };
    for (value, offer) in &offers.all {
        match patched.contains(value) {
            true => patcher.add(*value, offer, &mut chosen)?,
            false => chosen.explain_no_patch(offer, policy),
        }
    }
    chosen.finish(&wanted, &offers, &addresses, unsigned)
}

impl Chosen {
    fn gaps(&self, wanted: &Wanted<'_>) -> &[Gap] {
        self.account.of(wanted.candidate.id)
    }

    /// A shim may take calls that were written for the other names that its function has in its own
    /// file. A compiler that merges functions sends those to one name, even if each has a shim.
    fn name_shared_shims(&mut self, wanted: &[Wanted<'_>], addresses: &Addresses<'_>) {
        for traced in &self.functions {
            let index = wanted.partition_point(|each| each.candidate.id < traced.id);
            let function = &wanted[index].candidate.function;
            let is_served = |other: &Function| {
                other
                    .object
                    .is_none_or(|object| function.object == Some(object))
            };
            self.probes[traced.probe].definition.also =
                addresses.others(function, is_served, |_| false);
        }
    }

    /// Where no shim could have done either, it is the patch's hindrance that the user must know.
    fn explain_no_patch(&mut self, offer: &Offer<'_>, policy: Policy) {
        let Some(limit) = offer.limit.as_ref().filter(|_| !offer.is_usable()) else {
            return;
        };
        for each in &offer.functions {
            let id = each.candidate.id;
            if policy == Policy::OnlyPatches || each.candidate.absence.is_some() {
                self.account.replace(id, [limit.clone()]);
            } else if (self.account.of(id).first())
                .is_some_and(|gap| gap.extent() == Extent::NotTraced && gap.is_of_shim())
            {
                self.account.add(id, limit.clone());
            }
        }
    }

    /// `unsigned` are the errors for functions that were named and have no signature for a shim.
    fn finish(
        mut self,
        wanted: &[Wanted<'_>],
        offers: &Offers<'_>,
        addresses: &Addresses<'_>,
        unsigned: Vec<(FunctionId, Error)>,
    ) -> Result<Self> {
        let mut unsigned = unsigned.into_iter();
        if let Some((_, error)) = unsigned.find(|(id, _)| !self.patched.contains_key(id)) {
            return Err(error);
        }
        for each in wanted {
            let (id, function) = (each.candidate.id, &each.candidate.function);
            if self.patched.contains_key(&id) && is_early(&self.startup, &function.symbol) {
                self.account.note_early_shim(id, EarlyShim::Named);
            }
            if self.patched.contains_key(&id) && self.startup.before_tls.contains(&function.symbol)
            {
                self.account.add(id, Gap::BeforeTls);
            }
            if self.patched.contains_key(&id) && self.startup.harmless.contains(&function.symbol) {
                self.account.add(id, Gap::FromStartup);
            }
            let mut probe = each.unsigned.clone();
            if let Some(offer) = each.value().and_then(|value| offers.all.get(&value)) {
                probe.definition.file = offer.file_of(each);
            }
            probe.definition.also = addresses.others(function, |_| true, |_| false);
            self.matched.push((id, probe));
        }
        Ok(self)
    }
}

impl Offers<'_> {
    fn values_where(&self, test: impl Fn(&Offer<'_>) -> bool) -> BTreeSet<u64> {
        let passing = self.all.iter().filter(|(_, offer)| test(offer));
        passing.map(|(value, _)| *value).collect()
    }
}
