//! Generators: the section that says what a shim does.

use std::rc::Rc;

use super::keys::choice;
use super::library::Library;
use super::section::Section;
use super::signature::c_lines;
use super::tracer::Tracer;
use super::value::{Text, Value};
use crate::error::Result;

/// What the shims do.
#[derive(Clone, Debug, Default)]
pub enum Generator {
    /// They record into `trace-buffer`.
    #[default]
    TraceBuffer,
    /// They run C from a configuration file.
    Custom(Box<CustomGenerator>),
}

/// Pieces of C. Those that run in a shim may hold macros such as `@FUNC_NAME@`.
#[derive(Clone, Debug)]
pub struct CustomGenerator {
    pub name: String,
    pub defines: Vec<Text>,
    pub headers: Vec<Text>,
    pub code: Vec<Text>,
    pub lock_model: LockModel,
    pub lock_local: Option<Text>,
    pub lock_acquire: Option<Text>,
    pub lock_release: Option<Text>,
    pub buffer_local: Option<Text>,
    pub entry_alloc: Option<Text>,
    pub entry_trace: Option<Text>,
    pub arg_trace: Option<Text>,
    pub exit_alloc: Option<Text>,
    pub exit_trace: Option<Text>,
    pub ret_trace: Option<Text>,
}

/// What a generator's lock is held for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LockModel {
    /// Only while space is taken.
    #[default]
    Alloc,
    /// Until the record is written.
    Trace,
}

impl Tracer {
    pub fn custom_generator(&self) -> Option<&CustomGenerator> {
        match &self.generator {
            Generator::TraceBuffer => None,
            Generator::Custom(generator) => Some(generator),
        }
    }
}

impl Generator {
    pub(super) fn read(library: &mut Library, section: &Rc<Section>) -> Result<Self> {
        library.enter(section)?;
        if let Some(name) = section.single("built-in", Value::one)? {
            return choice(&name, &[("trace-buffer", ())]).map(|()| Self::TraceBuffer);
        }
        let mut code = Vec::new();
        for block in library.follow(section, "code-blocks")? {
            code.extend(block.items("code", |value| Ok(vec![value.c_code()?]))?);
        }
        let models = [("alloc", LockModel::Alloc), ("trace", LockModel::Trace)];
        let lock_model = section.single("lock-model", Value::one)?;
        let lock_model = lock_model.map(|name| choice(&name, &models)).transpose()?;
        let piece = |key| section.single(key, Value::c_code);
        Ok(Self::Custom(Box::new(CustomGenerator {
            name: section.name.value.clone(),
            defines: c_lines(library, section, "defines", "define")?,
            headers: c_lines(library, section, "headers", "header")?,
            code,
            lock_model: lock_model.unwrap_or_default(),
            lock_local: piece("lock-local")?,
            lock_acquire: piece("lock-acquire")?,
            lock_release: piece("lock-release")?,
            buffer_local: piece("buffer-local")?,
            entry_alloc: piece("entry-alloc")?,
            entry_trace: piece("entry-trace")?,
            arg_trace: piece("arg-trace")?,
            exit_alloc: piece("exit-alloc")?,
            exit_trace: piece("exit-trace")?,
            ret_trace: piece("ret-trace")?,
        })))
    }
}
