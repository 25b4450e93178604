//! The C declarations of a kernel's structs, variables and constants, made from its DWARF.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::places::{Place, Symbols};
use crate::config::{KernelDescription, Sought, is_c_name};
use crate::error::Placed;
use crate::program::{Layouts, Program, Shape, StructLayout};

/// What `generators/kernel/` is told.
#[derive(Debug, Default, Serialize)]
pub struct Declarations {
    /// Each comes after those that it holds.
    structs: Vec<Struct>,
    variables: Vec<Variable>,
    constants: Vec<(String, i64)>,
    /// The optional names that were found.
    present: BTreeSet<String>,
    /// The variables that may hold a handle, as C spells them. Their places follow the variables'.
    #[serde(skip)]
    pub holders: Vec<String>,
    #[serde(skip)]
    pub places: Vec<Place>,
    /// What is needed and was not found, and where the description asks for it.
    #[serde(skip)]
    pub missing: Vec<(String, Placed<String>)>,
}

#[derive(Debug, Serialize)]
struct Struct {
    name: String,
    bytes: u64,
    /// The offset and the declaration of each.
    members: Vec<(u64, String)>,
}

#[derive(Debug, Serialize)]
struct Variable {
    name: String,
    /// The type of a pointer to it, and its index among the places. One that is missing reads as 0.
    found: Option<(String, usize)>,
}

/// The described structs that the program has: by each of their names, the one that C knows.
struct Tags<'a>(BTreeMap<&'a str, &'a str>);

impl Declarations {
    pub fn new(description: &KernelDescription, program: &Program) -> Self {
        let task = &description.task;
        let lists_task = (description.variables.iter()).any(|it| it.name() == task.value);
        let own_task = (is_c_name(&task.value) && !lists_task).then(|| Sought {
            text: task.clone(),
            names: vec![task.value.clone()],
            is_optional: false,
        });
        let variables = || description.variables.iter().chain(&own_task);
        let structs = description.structs.iter().map(|(name, _)| name);
        let all = variables().chain(structs).chain(&description.constants);
        let names: BTreeSet<_> = all.flat_map(|it| &it.names).map(String::as_str).collect();
        let mut declared = Self::default();
        if names.is_empty() {
            return declared;
        }
        let layouts = program.layouts(&names, &description.handles);
        let symbols = Symbols::read(program.image_bytes());
        let tags = declared.add_structs(description, &layouts);
        for sought in variables() {
            declared.add_variable(sought, &layouts, &symbols, &tags);
        }
        for sought in &description.constants {
            let found = sought.names.iter().find_map(|it| layouts.constants.get(it));
            if let Some(&value) = declared.note(sought, found, "the constant", "") {
                declared.constants.push((sought.name().into(), value));
            }
        }
        for holder in &layouts.holders {
            if let Some(place) = symbols.place(holder.variable.wrapping_add(holder.offset)) {
                declared.holders.push(holder.path.clone());
                declared.places.push(place);
            }
        }
        declared
    }

    /// A variable's index among the places.
    pub fn place_of(&self, name: &str) -> Option<usize> {
        let variable = self.variables.iter().find(|it| it.name == name)?;
        Some(variable.found.as_ref()?.1)
    }

    /// How many of the places are those of variables.
    pub fn needed_places(&self) -> usize {
        self.places.len() - self.holders.len()
    }

    fn note<T>(
        &mut self,
        sought: &Sought,
        found: Option<T>,
        what: &str,
        within: &str,
    ) -> Option<T> {
        match (&found, sought.is_optional) {
            (Some(_), true) => _ = self.present.insert(sought.name().into()),
            (None, false) => {
                let what = format!("{what} `{within}{}`", sought.name());
                self.missing.push((what, sought.text.clone()));
            }
            _ => {}
        }
        found
    }

    fn add_structs<'a>(
        &mut self,
        description: &'a KernelDescription,
        layouts: &Layouts,
    ) -> Tags<'a> {
        let mut found: Vec<(&Sought, &Vec<Sought>, &StructLayout)> = Vec::new();
        for (sought, members) in &description.structs {
            let layout = sought.names.iter().find_map(|it| layouts.structs.get(it));
            let layout = self.note(sought, layout, "the struct", "");
            found.extend(layout.map(|layout| (sought, members, layout)));
        }
        let aliases = found.iter().flat_map(|&(sought, ..)| {
            (sought.names.iter()).map(move |alias| (alias.as_str(), sought.name()))
        });
        let tags = Tags(aliases.collect());
        // A struct is larger than one that it holds, or else holds just that.
        let holds_struct = |layout: &StructLayout| {
            (layout.members.values()).any(|(_, shape)| matches!(shape, Shape::Struct { .. }))
        };
        found.sort_by_key(|(.., layout)| (layout.bytes, holds_struct(layout)));
        for (sought, members, layout) in found {
            let within = format!("{}.", sought.name());
            let declare = |member: &Sought| {
                let found = member.names.iter().find_map(|it| layout.members.get(it));
                let (offset, shape) = self.note(member, found, "the member", &within)?;
                Some((*offset, tags.declare(shape, member.name().into())))
            };
            let members = members.iter().filter_map(declare).collect();
            self.structs.push(Struct {
                name: sought.name().into(),
                bytes: layout.bytes,
                members,
            });
        }
        tags
    }

    fn add_variable(
        &mut self,
        sought: &Sought,
        layouts: &Layouts,
        symbols: &Symbols<'_>,
        tags: &Tags<'_>,
    ) {
        // Of two statics with one name, nothing says which is the kernel's.
        let only = |name: &String| match symbols.named(name).collect::<Vec<_>>()[..] {
            [(address, bytes)] => Some((address, bytes, layouts.variables.get(name))),
            _ => None,
        };
        let symbol = sought.names.iter().find_map(only);
        let shape = symbol.and_then(|(address, _, described)| {
            Some(&described?.iter().find(|(at, _)| *at == address)?.1)
        });
        let is_word = symbol.is_some_and(|(_, bytes, _)| matches!(bytes, 1 | 2 | 4 | 8));
        // One without DWARF still serves `task` and `started`.
        let usable = shape
            .map(drop)
            .or((is_word && sought.is_optional).then_some(()));
        self.note(sought, usable, "the variable", "");
        let found = symbol.and_then(|(address, bytes, _)| {
            let guessed = match is_word {
                true => Shape::Integer {
                    bytes,
                    signed: false,
                },
                false => Shape::Bytes(bytes),
            };
            self.places.push(symbols.place(address)?);
            let pointer = tags.declare(shape.unwrap_or(&guessed), "(*)".into());
            Some((pointer, self.places.len() - 1))
        });
        let name = sought.name().into();
        self.variables.push(Variable { name, found });
    }
}

impl Tags<'_> {
    fn declare(&self, shape: &Shape, declarator: String) -> String {
        let tag = |names: &[String]| names.iter().find_map(|name| self.0.get(name.as_str()));
        match shape {
            Shape::Integer { bytes, signed } => {
                let sign = if *signed { "" } else { "u" };
                format!("{sign}int{}_t {declarator}", 8 * bytes)
            }
            Shape::Char => format!("char {declarator}"),
            Shape::Pointer(names) => match tag(names) {
                Some(tag) => format!("struct {tag} *{declarator}"),
                None => format!("void *{declarator}"),
            },
            Shape::Struct { names, .. } if let Some(tag) = tag(names) => {
                format!("struct {tag} {declarator}")
            }
            Shape::Array(element, count) => self.declare(element, format!("{declarator}[{count}]")),
            Shape::Struct { bytes, .. } | Shape::Bytes(bytes) => {
                format!("unsigned char {declarator}[{bytes}]")
            }
        }
    }
}
