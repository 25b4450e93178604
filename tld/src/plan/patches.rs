//! Probes and requests for the functions that are patched.

use std::collections::HashMap;

use super::choice::Chosen;
use super::gap::Gap;
use super::offers::Offer;
use super::wanted::{self, Wanted};
use crate::abi::{Signature, TypeTable, Value};
use crate::config::Claims;
use crate::error::Result;
use crate::mangling::{Mangled, demangle};
use crate::patch::Request;
use crate::program::{Function, Program};
use crate::schema::{Field, Probe};

/// The functions of the image, by the value of their symbols.
pub struct Addresses<'a> {
    program: &'a Program,
    at: HashMap<u64, Vec<&'a Function>>,
}

impl<'a> Addresses<'a> {
    pub fn new(program: &'a Program) -> Self {
        let mut at: HashMap<_, Vec<_>> = HashMap::new();
        for function in program.functions() {
            if let Some(value) = function.value {
                at.entry(value).or_default().push(function);
            }
        }
        Self { program, at }
    }

    /// The names of the others at the function's address that `is_meant` takes. The C library's
    /// own names for one function are left out, unless `is_wanted`.
    pub fn others(
        &self,
        function: &Function,
        is_meant: impl Fn(&Function) -> bool,
        is_wanted: impl Fn(&Function) -> bool,
    ) -> Vec<String> {
        let all = function.value.and_then(|value| self.at.get(&value));
        let is_alias = |other: &Function| {
            other.object == function.object && self.program.is_from_c_library(function)
        };
        let others = (all.into_iter().flatten())
            .filter(|other| other.symbol != function.symbol)
            .filter(|other| is_meant(other) && (is_wanted(other) || !is_alias(other)));
        let mut names: Vec<_> = others
            .map(|other| demangle(Mangled::new(&other.symbol).original))
            .filter(|name| *name != function.name)
            .collect();
        names.sort();
        names.dedup();
        names
    }
}

/// What patching needs besides the offers.
pub struct Patcher<'a> {
    pub addresses: &'a Addresses<'a>,
    pub claims: &'a Claims<'a>,
    /// The types of the offers, and those of the plan.
    pub described: &'a TypeTable,
    pub types: &'a mut TypeTable,
}

impl Patcher<'_> {
    pub fn add(&mut self, value: u64, offer: &Offer<'_>, chosen: &mut Chosen) -> Result<()> {
        let located = offer.described.located.as_ref();
        let signature = located.map(|located| self.import(&located.signature));
        let never_returns = signature
            .as_ref()
            .is_some_and(|signature| signature.noreturn);
        let has_exit = offer.limit.is_none() && !never_returns;
        let mut probe = self.probe(offer, signature.as_ref(), has_exit)?;
        let arguments = located.map_or(Vec::new(), |located| located.arguments.clone());
        let result = located
            .filter(|_| has_exit)
            .map_or(Value::new(), |located| located.result.clone());
        let fields = probe.args.iter_mut().zip(&arguments);
        for (field, value) in fields.chain(probe.ret.iter_mut().zip([&result])) {
            if value.is_empty() && field.kept > 0 {
                *field = Field::unknown(&field.name, field.ty);
            }
        }
        let limit = offer.limit.clone().filter(|_| !never_returns);
        let gaps: Vec<Gap> = limit
            .into_iter()
            .chain(offer.unknowns(self.described))
            .collect();
        for Wanted { candidate, .. } in &offer.functions {
            let all = gaps.iter().chain(&candidate.diversions);
            chosen.account.replace(candidate.id, all.cloned());
            chosen.patched.insert(candidate.id, signature.clone());
        }
        chosen.patches.push(Request {
            symbol_value: value,
            probe: chosen.probes.len(),
            arguments,
            result,
            has_exit,
            hooked: [false; 2],
        });
        let function = offer.functions[0].candidate.function.clone();
        chosen.defined.insert(chosen.probes.len(), function);
        chosen.probes.push(probe);
        Ok(())
    }

    fn import(&mut self, signature: &Signature) -> Signature {
        let mut signature = signature.clone();
        let parameters = signature
            .parameters
            .iter_mut()
            .map(|parameter| &mut parameter.ty);
        for ty in parameters.chain(&mut signature.returns) {
            *ty = self.types.import(self.described, *ty);
        }
        signature
    }

    fn probe(
        &self,
        offer: &Offer<'_>,
        signature: Option<&Signature>,
        has_exit: bool,
    ) -> Result<Probe> {
        let candidate = &offer.functions[0].candidate;
        let mut probe = wanted::probe(candidate, signature, has_exit, self.claims, self.types)?;
        let is_wanted = |other: &Function| {
            (offer.functions.iter()).any(|each| each.candidate.function.symbol == other.symbol)
        };
        if let Some(alias) = probe.alias.as_mut().filter(|_| signature.is_none()) {
            alias.args.clear();
        }
        let definition = &mut probe.definition;
        definition.also = self
            .addresses
            .others(&candidate.function, |_| true, is_wanted);
        definition.unknown_signature = signature.is_none();
        definition.patched = true;
        definition.file = offer.file_of(offer.functions[0]);
        Ok(probe)
    }
}
