//! Leads each reference to a traced function to the right place, where `--wrap` would not.
//!
//! `--wrap` goes by name and only sees undefined symbols. So references within the object that
//! defines a function, and to its aliases, are redirected; and those of start-up code are exempted.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::account::{Account, EarlyShim};
use super::candidates::FunctionId;
use super::examiner::Examiner;
use super::gap::Gap;
use super::thunks::Thunks;
use super::traced::Traced;
use super::wanted::Wanted;
use crate::arch::{Insight, SiteKind};
use crate::error::Result;
use crate::program::{Binding, Code, Function, Program, Site, Startup};

/// A relocation and the symbol that it is to use instead.
#[derive(Clone, Debug)]
pub struct Retarget {
    pub site: Site,
    pub to: String,
    /// The traced function that it concerns.
    pub function: FunctionId,
    pub symbol: String,
    /// Whether the program may behave differently without this change.
    pub is_vital: bool,
}

/// The changes to each of the program's objects.
pub type Routes = BTreeMap<usize, Vec<Retarget>>;

/// The shims that a symbol leads to, as indices of traced functions. All names of a function share
/// one for pointers, so that these still compare equal.
#[derive(Clone, Copy)]
pub struct Shims {
    pub calls: usize,
    pub pointers: usize,
}

pub struct Router<'a> {
    pub program: &'a Program,
    pub startup: &'a Startup,
    pub shims: &'a HashMap<String, Shims>,
    pub functions: &'a mut [Traced],
    pub thunks: &'a mut Thunks,
    pub account: &'a mut Account,
}

/// One object that is being gone through.
struct Visit<'a> {
    index: usize,
    code: Code<'a>,
    sites: Vec<Site>,
    is_assembly: bool,
    /// LLVM passes anything for an argument that the callee does not read. GCC makes a clone.
    is_from_gcc: bool,
}

impl Router<'_> {
    pub fn routes(mut self) -> Result<Routes> {
        let program = self.program;
        for &Traced { id, ref symbol, .. } in self.functions.iter() {
            if self.startup.overruled.contains(symbol) {
                self.account.note_early_shim(id, EarlyShim::Named);
            }
            if self.startup.before_tls.contains(symbol) {
                self.account.add(id, Gap::BeforeTls);
            }
        }
        let mut objects: BTreeSet<usize> = self
            .startup
            .sites
            .iter()
            .map(|&(object, ..)| object)
            .collect();
        for (symbol, shims) in self.shims {
            objects.extend(program.definers(symbol));
            let function = &self.functions[shims.pointers];
            if function.symbol != *symbol || !function.wrap {
                objects.extend(program.users(symbol));
            }
        }
        let mut routes = Routes::new();
        for index in objects {
            let code = program.code(index)?;
            let visit = Visit {
                index,
                sites: code.sites(),
                is_assembly: code.is_assembly(),
                is_from_gcc: code.may_be_from_gcc(),
                code,
            };
            let retargets = self.retargets(&visit);
            if !retargets.is_empty() {
                routes.insert(index, retargets);
            }
            self.note_fixed_branches(&visit);
        }
        Ok(routes)
    }

    fn retargets(&mut self, visit: &Visit<'_>) -> Vec<Retarget> {
        let mut callers = visit.code.caller_knowledge(&visit.sites);
        let mut retargets = Vec::new();
        for site in &visit.sites {
            let Some((name, shims)) = self.meant_by(visit, site) else {
                continue;
            };
            let index = if site.kind == SiteKind::Address {
                shims.pointers
            } else {
                shims.calls
            };
            let (id, symbol) = (
                self.functions[index].id,
                self.functions[index].symbol.clone(),
            );
            let is_wrapped = self.functions[shims.calls].symbol == name
                && self.functions[shims.calls].wrap
                && !visit.code.is_local(site);
            let is_here = visit.code.destination(site).is_some();
            if is_here && site.kind != SiteKind::Address && !visit.is_from_gcc {
                for &number in &self.functions[index].signature.unread {
                    self.account.add(id, Gap::UnreadArgument(number));
                }
            }
            let to = match self.obstacle(visit, site, name) {
                Some(gap) => {
                    gap.into_iter().for_each(|gap| self.account.add(id, gap));
                    None
                }
                None => match callers.assumptions(site) {
                    Some(assumed) => {
                        let entry = self.thunks.keeping(
                            &mut self.functions[index],
                            assumed,
                            site.kind == SiteKind::Address,
                        );
                        if entry.is_none() {
                            self.account
                                .add(id, Gap::FromOwnFile("they pass too much on the stack"));
                        }
                        entry
                    }
                    None if is_wrapped && !is_here && symbol == name => continue,
                    None => Some(self.functions[index].entry.clone()),
                },
            };
            // lld wraps defined symbols too, so even a site that stays must be told to.
            if let Some(to) = to.or_else(|| is_wrapped.then(|| format!("__real_{name}"))) {
                let offset = if visit.code.is_local(site) {
                    site.addend
                } else {
                    0
                };
                retargets.push(Retarget {
                    site: Site {
                        addend: offset,
                        ..*site
                    },
                    is_vital: site.kind == SiteKind::Address || callers.assumptions(site).is_some(),
                    to,
                    function: id,
                    symbol,
                });
            }
        }
        retargets
    }

    /// The symbol with a shim that a site refers to, by that name or by a local one.
    fn meant_by<'c>(&self, visit: &Visit<'c>, site: &Site) -> Option<(&'c str, Shims)> {
        let code = &visit.code;
        let name = code.symbol_name(site);
        if !code.is_local(site) {
            return Some((name, *self.shims.get(name)?));
        }
        let (section, start) = code.destination(site)?;
        let routines = code.starting_at(section, start);
        // An address may be that of a label at the function's start, and a branch to a section
        // may keep its distance in the instruction.
        let is_to_function =
            routines.iter().any(|routine| routine.name == name) && site.addend == 0;
        if !is_to_function && (site.kind == SiteKind::Address || code.cpu.encoding().hides_addends)
        {
            return None;
        }
        self.shimmed_among(visit, routines.iter().map(|routine| routine.name))
    }

    fn shimmed_among<'c>(
        &self,
        visit: &Visit<'c>,
        mut names: impl Iterator<Item = &'c str>,
    ) -> Option<(&'c str, Shims)> {
        names.find_map(|name| {
            let shims = *self.shims.get(name)?;
            (self.program.function(name)?.object == Some(visit.index)).then_some((name, shims))
        })
    }

    /// Whether a site must keep leading to the real function, and the gap that this leaves.
    fn obstacle(&self, visit: &Visit<'_>, site: &Site, name: &str) -> Option<Option<Gap>> {
        let code = &visit.code;
        if self
            .startup
            .sites
            .contains(&(visit.index, site.section.0, site.offset))
            && !self.startup.overruled.contains(name)
        {
            return Some(Some(Gap::FromStartup));
        }
        // Code that is made during the link takes the real address, which must stay the only one.
        if site.kind == SiteKind::Address
            && self.program.has_lto
            && !self.functions[self.shims[name].pointers].wrap
        {
            return Some(None);
        }
        let (section, target) = code.destination(site)?;
        let is_into_middle = site.addend != 0 && !code.is_local(site);
        let is_loop = matches!(site.kind, SiteKind::Jump | SiteKind::ShortJump)
            && section == site.section
            && code
                .containing(section, site.offset)
                .is_some_and(|caller| caller.range.start == target);
        let why = match site.kind {
            _ if is_into_middle || is_loop => return Some(None),
            _ if code.cpu.encoding().insight == Insight::None => {
                "this CPU's relocations are not understood"
            }
            _ if self.program.wrapped_by_user.contains(name) => {
                "your own --wrap does not cover them"
            }
            SiteKind::Address => return None,
            SiteKind::ShortJump => "they are short jumps",
            _ if visit.is_assembly => "assembly may rely on anything",
            _ => return None,
        };
        Some(Some(Gap::FromOwnFile(why)))
    }

    fn note_fixed_branches(&mut self, visit: &Visit<'_>) {
        let mut seen = HashSet::new();
        for caller in visit
            .code
            .routines
            .iter()
            .filter(|caller| seen.insert((caller.section, caller.range.start)))
        {
            for (_, start) in visit.code.fixed_branches(caller, &visit.sites) {
                let names = visit
                    .code
                    .starting_at(caller.section, start)
                    .iter()
                    .map(|routine| routine.name);
                if let Some((_, shims)) = self.shimmed_among(visit, names) {
                    let gap = Gap::NoRelocation(BTreeSet::from([caller.name.to_owned()]));
                    self.account.add(self.functions[shims.calls].id, gap);
                }
            }
        }
    }
}

/// The shims for each name of each traced function. A name without its own uses another's,
/// unless it is `barred`.
pub fn shims_by_symbol(
    traced: &[&Wanted<'_>],
    examiner: &mut Examiner<'_>,
    barred: &HashSet<&str>,
) -> Result<HashMap<String, Shims>> {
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
    let mut shims: HashMap<String, Shims> = HashMap::new();
    for (index, wanted) in order {
        let function = &wanted.candidate.function;
        let own = Shims {
            calls: index,
            pointers: index,
        };
        shims.entry(function.linked_name()).or_insert(own).calls = index;
        for alias in examiner.names_of(function)? {
            if !barred.contains(alias) {
                shims.entry(alias.into()).or_insert(own);
            }
        }
    }
    Ok(shims)
}
