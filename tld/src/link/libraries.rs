//! Tracing static libraries ahead of a link that someone else will run.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::additions::Additions;
use super::arguments::Arguments;
use super::elf_edit::Elf;
use super::scratch::{self, Scratch};
use super::{archive, redirect};
use crate::config::Tracer;
use crate::error::{Result, Warning};
use crate::plan::{Gap, Plan};
use crate::program::{Binding, Program};
use crate::target::board::Board;
use crate::target::toolchain::Toolchain;

/// What the link must be given.
pub struct Prepared {
    pub objects: Vec<PathBuf>,
    /// The symbols for `--wrap`.
    pub wrapped: Vec<String>,
    /// Each library that has to be replaced, and its replacement.
    pub copies: Vec<(PathBuf, PathBuf)>,
    pub warnings: Vec<Warning>,
}

/// Writes the files into `folder`. `cflags` are those that the libraries were compiled with.
pub fn prepare(
    tracer: &Tracer,
    program: &Program,
    board: Option<Board>,
    toolchain: &Toolchain,
    cflags: Vec<OsString>,
    folder: &Path,
) -> Result<Prepared> {
    let scratch = Scratch::new(&tracer.options)?;
    let cflags = Arguments::parse(cflags, "cc".as_ref())?.compiler_flags();
    let mut added = Additions::new(tracer, program, board, toolchain, cflags, &scratch)?;
    leave_weak_functions(&mut added.plan, program);
    // The link is cargo's, so there is no after.
    added.add_sections_to(&added.objects[0])?;
    let mut objects = Vec::new();
    for (number, object) in added.objects.iter().enumerate() {
        let kept = folder.join(format!("{OBJECT_PREFIX}{number}.o"));
        scratch::write(&kept, scratch::read(object)?)?;
        objects.push(kept);
    }
    Ok(Prepared {
        objects,
        wrapped: added.wrapped().map(str::to_owned).collect(),
        copies: copy_libraries(&added.plan, program, folder)?,
        warnings: added.warnings(tracer.options.warn),
    })
}

/// How the names of [`Prepared::objects`] start.
pub const OBJECT_PREFIX: &str = "tld-shim-";

/// Whether the program will replace a weak function is not known yet.
fn leave_weak_functions(plan: &mut Plan, program: &Program) {
    let is_weak = |symbol: &str| {
        let function = program.function(symbol);
        function.is_some_and(|function| function.binding == Binding::Weak)
    };
    for retargets in plan.routes.values_mut() {
        for retarget in retargets.extract_if(.., |retarget| is_weak(&retarget.symbol)) {
            let gap = Gap::FromOwnFile("it is weak, and the program may replace it");
            plan.account.add(retarget.function, gap);
        }
    }
}

/// Redirects calls as a link does, and weakly defines each way into a shim as the function itself.
///
/// So a crate that links the library without the shims gets the original behaviour. And GNU ld,
/// which meets the shims last, still takes the members whose functions are called.
fn copy_libraries(
    plan: &Plan,
    program: &Program,
    folder: &Path,
) -> Result<Vec<(PathBuf, PathBuf)>> {
    let entries = plan.functions.iter();
    let entries = entries.map(|function| (&function.symbol, &function.entry));
    let retargets = plan.routes.values().flatten();
    let mut fallbacks: BTreeMap<usize, BTreeSet<_>> = BTreeMap::new();
    for (symbol, name) in entries.chain(retargets.map(|route| (&route.symbol, &route.to))) {
        if let Some(object) = program.function(symbol).and_then(|found| found.object) {
            fallbacks.entry(object).or_default().insert((symbol, name));
        }
    }

    let mut libraries: BTreeMap<&Path, BTreeMap<_, _>> = BTreeMap::new();
    let edited: BTreeSet<_> = fallbacks.keys().chain(plan.routes.keys()).collect();
    for index in edited {
        let object = &program.objects()[*index];
        let retargets = plan.routes.get(index).map_or(&[][..], Vec::as_slice);
        let bytes = redirect::edit(object, retargets)?;
        let mut elf = Elf::parse(bytes, &object.to_string())?;
        let globals = elf.globals().into_iter();
        let globals: BTreeMap<_, _> = globals.map(|global| (global.name, global.index)).collect();
        for (symbol, name) in fallbacks.get(index).into_iter().flatten() {
            let Some(&function) = globals.get(*symbol) else {
                continue;
            };
            let known = globals.get(*name).copied();
            let fallback = known.unwrap_or_else(|| elf.add_undefined(name, function));
            elf.define_like(fallback, function);
            elf.rename(fallback, name);
            elf.weaken(fallback);
        }
        let members = libraries.entry(&object.path).or_default();
        members.extend((object.member.as_ref()).map(|member| (member.index, elf.finish())));
    }
    let copy = |(original, members): (&Path, _)| {
        let copy = folder.join(original.file_name().unwrap_or_default());
        archive::copy(original, &members, &copy).map(|()| (original.to_owned(), copy))
    };
    libraries.into_iter().map(copy).collect()
}
