//! The names and types of the probes, as `generators/shell.c.j2` puts them in the image.

use core::slice;

use super::super::memory::strlen;
use super::super::{control, switch};
use crate::control::setting;
use crate::mirror::{self, FIELD, PROBE};
use crate::pattern::{Pattern, Point};

/// A C array and its length.
#[repr(C)]
pub struct List<T> {
    first: *const T,
    length: usize,
}

impl<T> List<T> {
    pub fn get(&self) -> &'static [T] {
        // SAFETY: lists exist only in the generated file, whose constants are never null.
        unsafe { slice::from_raw_parts(self.first, self.length) }
    }
}

/// `struct tld_field`
#[repr(C)]
pub struct Field {
    type_name: *const u8,
    /// The bytes that are recorded.
    pub kept: u16,
    /// The most bytes of text that are captured.
    pub text: u16,
    pub is_whole: bool,
    pub form: Form,
    /// Whether it is one word that stands for a task or an object of the kernel's.
    pub is_handle: bool,
}

impl Field {
    pub fn type_name(&self) -> &'static [u8] {
        // SAFETY: the generated file has a string there.
        unsafe { slice::from_raw_parts(self.type_name, strlen(self.type_name)) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
#[expect(dead_code, reason = "the generated file makes these")]
pub enum Form {
    /// An integer, widened to a word if it is smaller, or the bits of a float.
    Number,
    Pointer,
    Bytes,
    Unknown,
}

/// `struct tld_probe`
#[repr(C)]
pub struct Probe {
    /// The [`Names`], each with a zero after it.
    names: *const u8,
    pub args: List<Field>,
    pub ret: List<Field>,
    pub is_static: bool,
    pub is_variadic: bool,
    pub has_unknown_signature: bool,
}

pub struct Names {
    pub name: &'static [u8],
    pub provider: &'static [u8],
    /// Each is empty if there is none. A title is a name that says which file or clone is meant.
    pub title: &'static [u8],
    alias: &'static [u8],
    symbol: &'static [u8],
}

/// `struct tld_catalog`
#[repr(C)]
pub struct Catalog {
    pub probes: List<Probe>,
    pub schema: List<u8>,
}

const _: () =
    assert!(FIELD.is_of::<Field>() && PROBE.is_of::<Probe>() && mirror::CATALOG.is_of::<Catalog>());

unsafe extern "C" {
    #[link_name = "__tld_catalog"]
    pub safe static CATALOG: Catalog;
    safe fn __tld_set_semaphores();
}

impl Probe {
    pub fn names(&self) -> Names {
        let mut rest = self.names;
        // SAFETY: the generated file has five strings in a row there.
        let mut next = || unsafe {
            let text = slice::from_raw_parts(rest, strlen(rest));
            rest = rest.add(text.len() + 1);
            text
        };
        Names {
            name: next(),
            provider: next(),
            title: next(),
            alias: next(),
            symbol: next(),
        }
    }

    fn matches(&self, pattern: &Pattern<'_>, as_trigger: bool) -> bool {
        let points: &[Point] = match self.is_static {
            true => &[Point::Static],
            false if as_trigger => &[Point::Entry],
            false => &[Point::Entry, Point::Return],
        };
        let Names {
            name,
            provider,
            alias,
            symbol,
            ..
        } = self.names();
        // A Rust trait's method starts with its type: `<app::Meter as Trait>::method`.
        let is_named = pattern.matches(provider, name)
            || matches!(name, [b'<', path @ ..] if pattern.matches(provider, path))
            || (!symbol.is_empty() && pattern.matches(provider, symbol))
            || (!alias.is_empty() && pattern.matches_alias(provider, alias));
        is_named && points.iter().any(|&point| pattern.matches_point(point))
    }
}

/// Sets or clears `bits` for the probes that match and whose level's bit is in `levels`.
/// Returns how many those are.
pub fn select(pattern: &[u8], levels: u32, bits: u8, on: bool) -> usize {
    let providers = CATALOG
        .probes
        .get()
        .iter()
        .map(|probe| probe.names().provider);
    let pattern = Pattern::among(pattern, providers);
    let mut matched = 0;
    for (index, probe) in CATALOG.probes.get().iter().enumerate() {
        let level = control().settings(index) >> setting::LEVEL_SHIFT;
        // Matching may be slow, so interrupts are masked only for each change.
        if levels >> level & 1 != 0 && probe.matches(&pattern, bits == setting::TRIGGER) {
            switch(|control| control.set(index, bits, on));
            matched += 1;
        }
    }
    switch(|control| control.update_gates());
    __tld_set_semaphores();
    matched
}
