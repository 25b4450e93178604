//! Finds functions, types, variables and enumerators by their names, for `--capture` and scripts.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use gimli::UnitOffset;

use super::entries::{Debug, Die};
use super::sections::DebugSections;
use super::shapes::Shapes;
use super::subprograms::symbol_of;
use super::types::{TypeReader, constant};
use super::units::units_holding;
use super::variables;
use crate::abi::TypeTable;
use crate::error::{Error, Result};
use crate::mangling::demangle;
use crate::program::{Function, Program};

/// What tells a variable from its namesakes, in this link and in the traced one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    name: String,
    symbol: Option<String>,
    unit: Option<String>,
    line: Option<u64>,
}

/// A function's entry, whose unit is searched first.
#[derive(Clone, Default)]
pub struct Scope<'d>(pub(super) Option<Die<'d>>);

pub(super) struct Index<'d> {
    files: &'d [Debug<'d>],
    /// Reading every name takes time, and most expressions need none.
    names: OnceCell<Names<'d>>,
}

#[derive(Default)]
struct Names<'d> {
    roots: Vec<Die<'d>>,
    entries: HashMap<String, Vec<(usize, UnitOffset)>>,
}

impl Program {
    /// Gives `work` the DWARF of the image, or of the objects if there is none yet.
    pub fn with_shapes<T>(&self, work: impl FnOnce(&mut Shapes<'_, '_>) -> T) -> T {
        let objects = self.objects.iter().filter(|_| self.image.is_none());
        let files = self
            .image
            .iter()
            .chain(objects)
            .filter_map(|file| file.parse().ok());
        let sections: Vec<_> = files
            .filter_map(|elf| DebugSections::load(&elf, false).ok())
            .collect();
        let files: Vec<_> = sections
            .iter()
            .filter_map(|all| Debug::new(all).ok())
            .collect();
        let mut table = TypeTable::default();
        let mut reader = TypeReader::new(&self.cpu, &mut table);
        reader.is_lenient = true;
        work(&mut Shapes {
            program: self,
            index: Index::new(&files),
            reader,
        })
    }
}

/// Where each of the `variables` lies in `image`.
pub fn variable_addresses(image: &object::File<'_>, variables: &[Variable]) -> Vec<Option<u64>> {
    let sections = DebugSections::load(image, false).ok();
    let files = Vec::from_iter(sections.as_ref().and_then(|all| Debug::new(all).ok()));
    let index = Index::new(&files);
    let address = |wanted: &Variable| {
        let found = index.variables(&wanted.name).into_iter();
        let same = found.filter(|(_, entry)| identify(entry).as_ref() == Some(wanted));
        let addresses: BTreeSet<_> = same.map(|(address, _)| address).collect();
        addresses.first().copied().filter(|_| addresses.len() == 1)
    };
    variables.iter().map(address).collect()
}

fn identify(variable: &Die<'_>) -> Option<Variable> {
    let lineage = variable.lineage().ok()?;
    Some(Variable {
        name: lineage.iter().find_map(Die::name)?,
        symbol: symbol_of(&lineage),
        unit: lineage.last()?.root().ok()?.name(),
        line: lineage
            .iter()
            .find_map(|it| it.number(gimli::DW_AT_decl_line)),
    })
}

impl<'d> Index<'d> {
    fn new(files: &'d [Debug<'d>]) -> Self {
        let names = OnceCell::new();
        Self { files, names }
    }

    fn names(&self) -> &Names<'d> {
        self.names.get_or_init(|| {
            let mut names = Names::default();
            for file in self.files {
                for root in (0..file.unit_count()).filter_map(|unit| file.root(unit).ok()) {
                    // A unit that cannot be read lacks only its own names.
                    let _ = names.add(root);
                }
            }
            names
        })
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = Die<'d>> {
        let names = self.names();
        let places = names.entries.get(name).into_iter().flatten();
        places.filter_map(|&(unit, offset)| names.roots[unit].neighbour(offset).ok())
    }

    /// The names that one of their entries makes worth suggesting.
    pub fn names_where(&self, test: impl Fn(&Die<'d>) -> bool) -> impl Iterator<Item = &str> {
        let names = self.names().entries.keys().map(String::as_str);
        names.filter(move |name| self.named(name).any(|entry| test(&entry)))
    }

    /// Those of this name that have a fixed address.
    fn variables(&self, name: &str) -> Vec<(u64, Die<'d>)> {
        let placed = self
            .named(name)
            .filter_map(|it| Some((fixed_address(&it)?, it)));
        placed.collect()
    }
}

/// The linker gives address zero to a variable that it drops.
fn fixed_address(entry: &Die<'_>) -> Option<u64> {
    let address = variables::address(entry).filter(|_| entry.tag() == gimli::DW_TAG_variable)?;
    (address != 0 && !entry.unit.header.is_tombstone_address(address)).then_some(address)
}

impl<'d> Names<'d> {
    fn add(&mut self, root: Die<'d>) -> gimli::Result<()> {
        let (mut offsets, unit) = (Vec::new(), self.roots.len());
        self.roots.push(root.clone());
        root.scan_unit(|tag, offset| {
            let is_wanted = matches!(
                tag,
                gimli::DW_TAG_base_type
                    | gimli::DW_TAG_typedef
                    | gimli::DW_TAG_structure_type
                    | gimli::DW_TAG_class_type
                    | gimli::DW_TAG_union_type
                    | gimli::DW_TAG_enumeration_type
                    | gimli::DW_TAG_enumerator
                    | gimli::DW_TAG_variable
                    | gimli::DW_TAG_subprogram
            );
            offsets.extend(is_wanted.then_some(offset));
        })?;
        for offset in offsets {
            let entry = root.neighbour(offset)?;
            let name = match entry.tag() {
                gimli::DW_TAG_subprogram => symbol_of(&entry.lineage()?),
                gimli::DW_TAG_variable => entry.lineage()?.iter().find_map(Die::name),
                _ => entry.name(),
            };
            if let Some(name) = name {
                self.entries.entry(name).or_default().push((unit, offset));
            }
        }
        Ok(())
    }
}

impl<'d> Scope<'d> {
    /// Those of `entries` that are in the function's own source file, or else all.
    pub(super) fn nearest<T>(&self, mut entries: Vec<(T, Die<'d>)>) -> Vec<(T, Die<'d>)> {
        let unit = |entry: &Die<'_>| Some(entry.lineage().ok()?.last()?.key().0);
        let own = self.0.as_ref().and_then(unit);
        if entries.iter().any(|(_, entry)| unit(entry) == own) {
            entries.retain(|(_, entry)| unit(entry) == own);
        }
        entries
    }
}

impl<'d> Shapes<'d, '_> {
    /// The function's definition, or else a declaration of it.
    pub fn scope(&self, function: &Function) -> Scope<'d> {
        let mut found = HashMap::new();
        if let (Some(entry), Some(image)) = (function.entry(), self.index.files.first()) {
            let at = BTreeMap::from([(self.program.cpu.code_address(entry.value), vec![0])]);
            for unit in units_holding(image, &at) {
                let _ = self
                    .program
                    .find_in(image, unit, (&[entry], &at), &mut found);
            }
        }
        let by_name = || {
            let is_public = |entry: &Die<'_>| {
                let lineage = entry.lineage().unwrap_or_default();
                entry.tag() == gimli::DW_TAG_subprogram
                    && lineage.iter().any(|it| it.has(gimli::DW_AT_external))
            };
            let described =
                |entry: &Die<'_>| (entry.only_declares(), !entry.has(gimli::DW_AT_prototyped));
            let entries = self.index.named(&function.symbol).filter(is_public);
            entries
                .min_by_key(described)
                .filter(|_| !function.is_private())
        };
        Scope(found.remove(&0).or_else(by_name))
    }

    /// `Ok(None)` if there is none of this name. It may be a Rust path, or have a C++ scope.
    pub(super) fn variable_entry(
        &self,
        scope: &Scope<'d>,
        name: &str,
    ) -> Result<Option<(Variable, Die<'d>)>> {
        let last = name.rsplit("::").next().unwrap_or(name);
        if self.program.image.is_none()
            && self
                .index
                .named(last)
                .any(|it| variables::address(&it).is_some())
        {
            let error = Error::new(format!("there is no linked image to find `{name}` in"));
            return Err(error.help("make tld the linker"));
        }
        let full_name = |entry: &Die<'_>| Some(demangle(&identify(entry)?.symbol?));
        let mut found = self.index.variables(last);
        found.retain(|(_, entry)| {
            last == name || full_name(entry).is_some_and(|it| it.ends_with(name))
        });
        let mut found = scope.nearest(found);
        let own = scope
            .0
            .iter()
            .flat_map(|it| it.lineage().unwrap_or_default());
        let own: BTreeSet<_> = own
            .flat_map(|it| it.children().unwrap_or_default())
            .map(|it| it.key())
            .collect();
        if found.iter().any(|(_, entry)| own.contains(&entry.key())) {
            found.retain(|(_, entry)| own.contains(&entry.key()));
        }
        found.sort_by_key(|(address, _)| *address);
        found.dedup_by_key(|(address, _)| *address);
        if found.len() > 1 {
            let known = found.iter().filter_map(|(_, entry)| identify(entry));
            let places =
                known.map(|it| format!("{}:{}", it.unit.unwrap_or_default(), it.line.unwrap_or(0)));
            return Err(
                Error::new(format!("{} variables are called `{name}`", found.len()))
                    .note(format!(
                        "they are at {}",
                        places.take(8).collect::<Vec<_>>().join(", ")
                    ))
                    .help("give its whole path, or read it at a function of its own file"),
            );
        }
        Ok(found
            .pop()
            .and_then(|(_, entry)| Some((identify(&entry)?, entry))))
    }

    /// Whether or not it has an address.
    pub fn is_variable(&self, name: &str) -> bool {
        let mut named = self.index.named(name.rsplit("::").next().unwrap_or(name));
        named.any(|entry| entry.tag() == gimli::DW_TAG_variable)
    }

    pub fn variable_names(&self) -> impl Iterator<Item = &str> {
        self.index
            .names_where(|entry| fixed_address(entry).is_some())
    }

    /// Its value, if all of this name agree and no variable has the name.
    pub fn enumerator(&self, name: &str) -> Option<i64> {
        let entries = self
            .index
            .named(name)
            .filter(|it| it.tag() == gimli::DW_TAG_enumerator);
        let values = entries.filter_map(|entry| constant(entry.value(gimli::DW_AT_const_value)?));
        let values: BTreeSet<_> = values.collect();
        values
            .first()
            .copied()
            .filter(|_| values.len() == 1 && self.index.variables(name).is_empty())
    }
}
