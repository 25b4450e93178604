//! Function sets, whose signatures are written `name = return type, parameter types`.

use std::collections::HashMap;
use std::rc::Rc;

use super::library::Library;
use super::section::{Entry, Section, conflict};
use super::tracer::{FunctionSet, WrittenSignature};
use super::value::{Text, Value};
use crate::error::{Error, Placed, Result, Warning};

impl FunctionSet {
    pub(super) fn read(library: &mut Library, section: &Rc<Section>) -> Result<Self> {
        library.enter(section)?;
        Ok(Self {
            name: section.name.value.clone(),
            defines: c_lines(library, section, "defines", "define")?,
            headers: c_lines(library, section, "headers", "header")?,
            signatures: signatures(library, section)?,
            is_library: library.is_library(section),
        })
    }
}

impl WrittenSignature {
    /// As a configuration lists them.
    pub(super) fn types(&self) -> String {
        [std::slice::from_ref(&self.returns), &self.parameters]
            .concat()
            .join(", ")
    }
}

/// The lines under `key` in `section`, and in the sections that `list_key` leads to.
pub fn c_lines(
    library: &mut Library,
    section: &Rc<Section>,
    list_key: &str,
    key: &str,
) -> Result<Vec<Text>> {
    let mut lines = Vec::new();
    for section in library.follow(section, list_key)? {
        lines.extend(section.items(key, Value::c_lines)?);
    }
    Ok(lines)
}

/// Takes the quote off `#include <a.h>"`, which rtems-tld's own manual has.
pub fn mend_stray_quote(line: &mut Text) -> Option<Warning> {
    let mended = line
        .value
        .strip_suffix('"')
        .filter(|rest| rest.ends_with('>'))?;
    let warning = Error::new("stray quote after this header")
        .at(&line.part(&line.value[mended.len()..]).place)
        .help("it is ignored; remove it");
    let is_stray = !mended.contains('"');
    let mended = line.part(mended);
    is_stray.then(|| {
        *line = mended;
        warning
    })
}

pub fn signatures(library: &mut Library, set: &Section) -> Result<Vec<Placed<WrittenSignature>>> {
    let mut signatures: Vec<Placed<WrittenSignature>> = Vec::new();
    for (_, section) in library.named_by(set, "signatures")? {
        section.used.set(true);
        let mut by_name = HashMap::new();
        for entry in &section.entries {
            entry.used.set(true);
            let signature = signature(entry)?;
            let first = *by_name.entry(&entry.key.value).or_insert(signatures.len());
            match signatures.get(first) {
                None => signatures.push(entry.key.with(signature)),
                Some(first) if first.value == signature => {}
                Some(first) => {
                    let first = Text {
                        value: first.value.types(),
                        place: first.place.clone(),
                    };
                    return Err(conflict(&entry.key.value, &first, entry.key.place.as_ref()));
                }
            }
        }
    }
    Ok(signatures)
}

fn signature(entry: &Entry) -> Result<WrittenSignature> {
    let function = entry.key.value.clone();
    let mut types = entry.value()?.names()?.into_iter().map(|name| name.value);
    let returns = types.next().ok_or_else(|| {
        Error::new(format!("the signature of `{function}` is empty"))
            .at(&entry.key.place)
            .help("write the return type, then each parameter's: `int, const char*`")
    })?;
    let mut parameters: Vec<_> = types.collect();
    if parameters == ["void"] {
        parameters.clear();
    }
    Ok(WrittenSignature {
        function,
        returns,
        parameters,
    })
}
