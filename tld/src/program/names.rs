//! Functions that a program calls by a name which no symbol of theirs has, or no object defines.

use std::collections::BTreeSet;

use object::{Object, ObjectSymbol, SymbolKind};

use super::elf::named;
use super::{Binding, Function, Program};
use crate::arch::SiteKind;
use crate::error::Result;
use crate::mangling::demangle;

/// What glibc's headers put before and after a function's name when they choose a variant of it.
const VARIANTS: &[(&str, &str)] = &[
    ("__", "_chk"),
    ("__", "_2"),
    ("__isoc99_", ""),
    ("__isoc23_", ""),
    ("__xpg_", ""),
    ("__posix_", ""),
    ("__sysv_", ""),
];

impl Program {
    /// Adds the functions that the symbol tables do not mark as such.
    pub(super) fn add_unmarked_functions(&mut self) -> Result<()> {
        let mut symbols = self.called_without_a_type()?;
        symbols.extend(self.replaced_by_wrappers());
        let added = symbols.into_iter().map(|symbol| Function {
            name: demangle(&symbol),
            symbol,
            imported: true,
            binding: Binding::Global,
            ..Function::default()
        });
        self.symbols.functions.extend(added);
        self.tell_versions_apart();
        (self.symbols.functions)
            .sort_by(|a, b| (&a.symbol, a.binding).cmp(&(&b.symbol, b.binding)));
        Ok(())
    }

    /// A linker script gives a function in ROM only an address, and a plug-in knows the functions of
    /// its host only by name. A call shows what they are; a declaration does not, as start-up code
    /// often declares the top of its stack as a function.
    fn called_without_a_type(&self) -> Result<BTreeSet<String>> {
        let Some(image) = &self.image else {
            return Ok(BTreeSet::new());
        };
        let (image, is_library) = (image.parse()?, !self.is_executable());
        let untyped = named(image.symbols()).filter(|(name, symbol)| {
            let may_be_there = !symbol.is_undefined() || is_library && !symbol.is_weak();
            may_be_there
                && symbol.kind() == SymbolKind::Unknown
                && self.definers(name).is_empty()
                && self.function(name).is_none()
        });
        let untyped: BTreeSet<&str> = untyped.map(|(name, _)| name).collect();
        let users: BTreeSet<_> = untyped.iter().flat_map(|name| self.users(name)).collect();
        let mut called = BTreeSet::new();
        for &index in users {
            let code = self.code(index)?;
            let calls = code
                .sites()
                .into_iter()
                .filter(|site| site.kind != SiteKind::Address);
            let names = calls.map(|site| code.symbol_name(&site));
            called.extend(
                names
                    .filter(|name| untyped.contains(name))
                    .map(String::from),
            );
        }
        Ok(called)
    }

    /// A wrapper that never calls the real function leaves that out of the image.
    fn replaced_by_wrappers(&self) -> impl Iterator<Item = String> {
        let wrappers = self.functions().iter().filter(|each| each.value.is_some());
        let wrapped = wrappers.filter_map(|each| each.symbol.strip_prefix("__wrap_"));
        wrapped
            .filter(|symbol| !self.users(symbol).is_empty() && self.function(symbol).is_none())
            .map(String::from)
    }

    /// The program's own wrapper, if only that can say what `symbol` takes.
    pub(super) fn wrapper_in_place_of(&self, symbol: &str) -> Option<String> {
        self.function(symbol).filter(|function| function.imported)?;
        let wrapper = self.function(&format!("__wrap_{symbol}"))?;
        let code = self.code(wrapper.object?).ok()?;
        (code.describes_functions() && !code.is_assembly()).then(|| wrapper.symbol.clone())
    }

    /// Gives an import one function for each version that `.symver` pins calls to.
    fn tell_versions_apart(&mut self) {
        let used = self
            .symbols
            .globals
            .iter()
            .filter(|(_, global)| global.definers.is_empty());
        let pins = used.filter_map(|(name, _)| name.split_once('@'));
        let mut pins: Vec<_> = pins
            .filter_map(|(symbol, version)| {
                let function = self.function(symbol).filter(|function| function.imported)?;
                let pinned = Function {
                    version: Some(version.into()),
                    ..function.clone()
                };
                (!self.users(&pinned.linked_name()).is_empty()).then_some(pinned)
            })
            .collect();
        pins.sort_by_key(Function::linked_name);
        for versions in pins.chunk_by(|a, b| a.symbol == b.symbol) {
            let symbol = &versions[0].symbol;
            let is_used_plainly = self.has_lto || !self.users(symbol).is_empty();
            let plain = is_used_plainly.then(|| Function {
                version: None,
                ..versions[0].clone()
            });
            let users = versions
                .iter()
                .flat_map(|each| self.users(&each.linked_name()));
            let users: Vec<usize> = users.copied().collect();
            // Their declarations give the signature.
            self.symbols
                .globals
                .entry(symbol.clone())
                .or_default()
                .users
                .extend(users);
            let functions = &mut self.symbols.functions;
            functions.retain(|each| !each.imported || each.symbol != *symbol);
            functions.extend(plain.into_iter().chain(versions.iter().cloned()));
        }
    }

    /// Whether every linker applies `--wrap` to it as it should. lld does not to a name that a script
    /// gives, and gold does even to a call that is pinned to another version.
    pub fn can_be_wrapped(&self, function: &Function) -> bool {
        let functions = self.functions();
        let first = functions.partition_point(|each| each.symbol < function.symbol);
        let mut namesakes = functions[first..]
            .iter()
            .take_while(|each| each.symbol == function.symbol);
        !self.is_hidden_by_lto(function)
            && !self.is_assigned(function)
            && namesakes.all(|each| each.version.is_none())
    }

    /// Whether a linker script or `--defsym` gives it its value.
    pub fn is_assigned(&self, function: &Function) -> bool {
        let symbol = &function.symbol;
        function.binding != Binding::Local
            && self.defines(symbol)
            && self.definers(symbol).is_empty()
            && !self.users(symbol).is_empty()
            && !self.has_lto
    }

    /// The names that the link assigns the address of a function which an object defines, each with
    /// that function.
    pub fn assigned_names(&self) -> Vec<(&Function, &Function)> {
        let functions = self.functions().iter();
        let assigned = functions
            .clone()
            .filter(|each| each.value.is_some() && self.is_assigned(each));
        let original = |name: &Function| {
            functions.clone().find(|each| {
                each.value == name.value && each.object.is_some() && each.binding != Binding::Local
            })
        };
        assigned
            .filter_map(|name| Some((name, original(name)?)))
            .collect()
    }

    /// The name in the source of a call that the C library's headers have led to a variant, as
    /// `_FORTIFY_SOURCE` leads `read` to `__read_chk`, and large files lead `open` to `open64`.
    pub fn name_behind_variant(&self, function: &Function) -> Option<String> {
        let symbol = function.symbol.as_str();
        let mut variants = VARIANTS.iter();
        let inner =
            variants.find_map(|(before, after)| symbol.strip_prefix(before)?.strip_suffix(after));
        let name = inner.unwrap_or(symbol).replacen("64", "", 1);
        // A static library's variant leads on to the function itself, if that is there at all.
        let is_variant = name != symbol
            && match function.imported {
                true => self.is_from_shared_c_library(function),
                false => {
                    self.is_from_c_library(function)
                        && self.function(&name).is_none()
                        && !self.users(symbol).is_empty()
                }
            };
        is_variant.then_some(name)
    }
}
