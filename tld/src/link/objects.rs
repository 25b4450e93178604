//! The objects that a traced link gains: the shims and the runtime.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::elf_edit::Elf;
use super::runtime;
use super::scratch::{self, Scratch};
use crate::config::Options;
use crate::error::{Error, Result};
use crate::generate;
use crate::plan::Plan;
use crate::program::Program;
use crate::schema;
use crate::target::rust::RustTarget;
use crate::target::toolchain::Tool;
use crate::target::{System, Target, board};

/// What generated C needs, whatever the program's own flags say.
const SHIM_FLAGS: &[&str] = &[
    "-g",
    "-ffunction-sections",
    "-fdata-sections",
    "-fno-common",
    "-fno-lto",
    "-fno-stack-protector",
    "-fno-strict-aliasing",
    "-fno-sanitize=all",
];

/// The C compiler, with the program's ABI.
pub struct CCompiler<'a> {
    pub tool: &'a Tool,
    pub flags: Vec<OsString>,
    pub system: System,
}

impl CCompiler<'_> {
    pub fn command(&self) -> Command {
        let mut command = self.tool.command();
        command
            .arg(if self.system == System::Linux {
                "-fPIC"
            } else {
                "-fno-pic"
            })
            .args(&self.flags);
        command
    }

    /// Compiles a generated C or assembly file.
    pub fn compile(&self, source: &Path, flags: &[&str], scratch: &Scratch) -> Result<Elf> {
        let object = scratch.unique("shim.o")?;
        let mut command = self.command();
        command.args(SHIM_FLAGS).args(flags);
        match self.system {
            System::Linux => command.arg("-fPIC"),
            System::Bare => command.arg("-ffreestanding"),
            System::Rtems => &mut command,
        };
        let mut remap = OsString::from("-fdebug-prefix-map=");
        remap.extend([scratch.folder().as_os_str(), "=.".as_ref()]);
        let output = scratch.output(
            command
                .arg(remap)
                .arg("-c")
                .arg(source)
                .arg("-o")
                .arg(&object),
        )?;
        if !output.status.success() {
            let said: Vec<_> = String::from_utf8_lossy(&output.stderr)
                .lines()
                .take(30)
                .map(str::to_owned)
                .collect();
            return Err(Error::new(format!("`{}` could not compile the shims", self.tool.program.display()))
                .note(said.join("\n"))
                .help("check the compiler (-c), its flags (-f) and any C in the board's file; -W keeps the source"));
        }
        Elf::parse(scratch::read(&object)?, "the shim")
    }
}

/// Makes the objects, and returns their paths.
pub fn build(
    plan: &Plan,
    program: &Program,
    target: &Target,
    compiler: &CCompiler<'_>,
    options: &Options,
    scratch: &Scratch,
) -> Result<Vec<PathBuf>> {
    let rust = RustTarget::of(target, &compiler.flags)?;
    let mut recorder = runtime::object(&rust, &[], scratch)?;

    let source = wrapper_path(options, "c", scratch);
    scratch::write(&source, generate::wrapper(plan, target)?)?;
    let mut flags = vec![if plan.port.inlines { "-O2" } else { "-Os" }];
    // An exception can pass through a shim only if there are tables to unwind it with.
    if target.system == System::Linux || program.defines("_Unwind_RaiseException") {
        flags.push("-funwind-tables");
    }
    let mut shim = compiler.compile(&source, &flags, scratch)?;
    runtime::lend_memory_routines(&mut shim);
    bypass_shims(&mut shim, plan);
    for (name, text) in sections(plan, target) {
        shim.add_section(name, text.as_bytes());
    }
    runtime::fit_in(&mut recorder, &shim, target);
    for object in [&mut shim, &mut recorder] {
        use_plain_section_names(object, plan);
    }
    let runtime_path = scratch.folder().join("trace-buffer.o");
    scratch::write(&runtime_path, recorder.finish())?;
    let shim_path = wrapper_path(options, "o", scratch);
    scratch::write(&shim_path, shim.finish())?;
    let mut objects = vec![shim_path, runtime_path];
    if !plan.thunks.is_empty() {
        let source = wrapper_path(options, "s", scratch);
        scratch::write(&source, generate::thunks(plan, program, target)?)?;
        let path = scratch.folder().join("thunks.o");
        scratch::write(
            &path,
            compiler.compile(&source, &["-g0"], scratch)?.finish(),
        )?;
        objects.push(path);
    }
    Ok(objects)
}

/// Where the shim's file with this extension goes. `-W` names it with or without one.
pub fn wrapper_path(options: &Options, extension: &str, scratch: &Scratch) -> PathBuf {
    let stem = options
        .wrapper
        .clone()
        .unwrap_or_else(|| scratch.folder().join("wrapper"));
    match stem.extension().and_then(|given| given.to_str()) {
        Some("c" | "rs" | "o") => stem.with_extension(extension),
        _ => stem.with_added_extension(extension),
    }
}

/// Any linker script places `.text` and `.bss`, but not every one places `.text.f` or `.sbss`.
/// Sections of one name stay apart, so those that are not used can still be dropped.
pub fn use_plain_section_names(object: &mut Elf, plan: &Plan) {
    if plan.port.system == System::Linux {
        return;
    }
    for (section, name) in object.section_names().iter().enumerate() {
        let plain = match name.split('.').nth(1) {
            _ if plan.noinit.as_ref() == Some(name) => continue,
            Some("text") => ".text",
            Some("rodata" | "srodata") => ".rodata",
            Some("data" | "sdata") => ".data",
            Some("bss" | "sbss") => ".bss",
            _ => continue,
        };
        object.rename_section(section, plain);
    }
}

/// Makes the port call the real functions, so that tracing its clock does not recurse.
fn bypass_shims(shim: &mut Elf, plan: &Plan) {
    let wrapped = plan.functions.iter().filter(|function| function.wrap);
    let wrapped: HashSet<&str> = wrapped.map(|function| function.symbol.as_str()).collect();
    for symbol in shim.globals() {
        if !symbol.is_defined && wrapped.contains(symbol.name.as_str()) {
            shim.rename(symbol.index, &format!("__real_{}", symbol.name));
        }
    }
}

/// What a traced ELF remembers, in sections that are never loaded.
pub fn sections(plan: &Plan, target: &Target) -> Vec<(&'static str, String)> {
    let board = target
        .board
        .as_ref()
        .map(|board| (board::SECTION, board.text().to_owned()));
    [(schema::SECTION, plan.schema_text())]
        .into_iter()
        .chain(board)
        .collect()
}
