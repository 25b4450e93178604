//! The objects that a traced link gains: the shims and the runtime.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::elf_edit::Elf;
use super::fitting::{bypass_shims, use_plain_section_names, wrapper_path};
use super::runtime;
use super::rust_shims::{self, Companions};
use super::scratch::{self, Scratch};
use crate::arch::Cpu;
use crate::config::{CustomGenerator, Options, Tracer};
use crate::error::{Error, Result};
use crate::generate;
use crate::plan::{Plan, ShellUse};
use crate::program::{ObjectFile, Program};
use crate::target::toolchain::Tool;
use crate::target::{System, Target};
use crate::users_c;
use crate::users_c::Compiler;

/// What generated C needs, whatever the program's own flags say.
const SHIM_FLAGS: &[&str] = &[
    "-g1",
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
            .arg(if self.system.is_process() {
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
        command.args(self.system.shim_flags());
        let mut remap = OsString::from("-fdebug-prefix-map=");
        remap.extend([scratch.folder().as_os_str(), "=.".as_ref()]);
        // `g++` would take a .c file for C++.
        if source.extension().is_some_and(|extension| extension == "c") {
            command.arg("-xc");
        }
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
                .help("check the compiler (-c), its flags (-f) and any C in the board's file or a kernel's description; -W keeps the source"));
        }
        Elf::parse(scratch::read(&object)?, "the shim")
    }
}

/// lld takes objects that disagree on where floats are passed, so the link cannot be relied on to fail.
pub fn check_float_abi(shims: &Path, program: &Cpu) -> Result<()> {
    let shims = Cpu::of(&ObjectFile::open(shims)?.parse()?)
        .objects()
        .float_abi;
    let Some(abi) = program
        .objects()
        .float_abi
        .filter(|&abi| shims != Some(abi))
    else {
        return Ok(());
    };
    Err(Error::new(format!(
        "the program has the {abi}-float ABI, but the flags for its shims choose the other"
    ))
    .help("correct -mfloat-abi in -f, the board's `cflags` or the link's arguments"))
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
    let rust = runtime::with_landing_pads(target.for_rust(&compiler.flags)?, program);
    let shell = ShellUse::of(program, target.system)?;
    let script = plan
        .script
        .as_ref()
        .filter(|script| script.is_shown || script.is_drained);
    let parts = runtime::PARTS
        .into_iter()
        .zip([shell.is_some(), script.is_some()]);
    let parts: Vec<_> = parts
        .filter_map(|(part, is_used)| is_used.then_some(part))
        .collect();
    let mut recorder = runtime::object(&rust, &parts, scratch)?;

    let source = wrapper_path(options, "c", scratch);
    scratch::write(
        &source,
        generate::wrapper(plan, program, target, &compiler.flags)?,
    )?;
    let mut flags = vec![if plan.port.inlines { "-O2" } else { "-Os" }];
    // An exception can pass through a shim only if there are tables to unwind it with.
    if target.system.unwinds(program) {
        flags.push("-funwind-tables");
    }
    let integer_only = super::integer_only::flags(plan, target, compiler.tool);
    flags.extend(integer_only.iter().map(String::as_str));
    let mut shim = compiler.compile(&source, &flags, scratch)?;
    runtime::lend_memory_routines(&mut shim);
    name_recorders(&mut shim, plan);
    bypass_shims(&mut shim, plan);
    let companions = Companions {
        soft_float: &rust,
        floats: target.cpu.rust_floats(&compiler.flags),
        c_object: &shim,
    };
    let in_rust = rust_shims::build(plan, target, &companions, options, scratch)?;
    runtime::fit_in(&mut recorder, &shim, target);
    for object in [&mut shim, &mut recorder] {
        use_plain_section_names(object, plan);
    }
    let runtime_path = scratch.folder().join("trace-buffer.o");
    scratch::write(&runtime_path, recorder.finish())?;
    let shim_path = wrapper_path(options, "o", scratch);
    scratch::write(&shim_path, shim.finish())?;
    let shell = shell.map(|uses| build_shell(plan, uses, compiler, scratch));
    [Ok(shim_path), Ok(runtime_path)]
        .into_iter()
        .chain(in_rust.into_iter().map(Ok))
        .chain(shell)
        .collect()
}

/// The names that the `rtrace` command needs, and its part in RTEMS.
fn build_shell(
    plan: &Plan,
    uses: ShellUse,
    compiler: &CCompiler<'_>,
    scratch: &Scratch,
) -> Result<PathBuf> {
    let source = scratch.folder().join("rtrace.c");
    scratch::write(&source, generate::shell(plan, uses)?)?;
    let mut object = compiler.compile(&source, &["-Os"], scratch)?;
    bypass_shims(&mut object, plan);
    use_plain_section_names(&mut object, plan);
    let path = source.with_extension("o");
    scratch::write(&path, object.finish()).map(|()| path)
}

/// Makes the one object of a generator that the configuration defines. It needs no runtime.
pub fn build_custom(
    plan: &Plan,
    (tracer, generator): (&Tracer, &CustomGenerator),
    compiler: Compiler<'_>,
    scratch: &Scratch,
) -> Result<Vec<PathBuf>> {
    let source = wrapper_path(&tracer.options, "c", scratch);
    let remap = format!("-fdebug-prefix-map={}=.", scratch.folder().display());
    let flags = [SHIM_FLAGS, &["-O2", &remap]].concat();
    let body = |origins: &mut _| generate::custom(plan, tracer, generator, origins);
    let sets = generate::used_sets(plan, tracer);
    let object = users_c::compile_after_headers(tracer, compiler, &sets, &source, &flags, body)?;
    let mut shim = Elf::parse(scratch::read(&object)?, "the shim")?;
    bypass_shims(&mut shim, plan);
    use_plain_section_names(&mut shim, plan);
    let path = wrapper_path(&tracer.options, "o", scratch);
    scratch::write(&path, shim.finish()).map(|()| vec![path])
}

/// The assembly that some calls need on their way to a shim, if there are any.
pub fn build_thunks(
    plan: &Plan,
    program: &Program,
    target: &Target,
    compiler: &CCompiler<'_>,
    options: &Options,
    scratch: &Scratch,
) -> Result<Option<PathBuf>> {
    if plan.thunks.is_empty() {
        return Ok(None);
    }
    let source = wrapper_path(options, "s", scratch);
    scratch::write(&source, generate::thunks(plan, program, target)?)?;
    let mut object = compiler.compile(&source, &["-g0"], scratch)?;
    bypass_shims(&mut object, plan);
    use_plain_section_names(&mut object, plan);
    let path = scratch.folder().join("thunks.o");
    scratch::write(&path, object.finish()).map(|()| Some(path))
}

/// Gives the functions that record static probes the symbols that their sites call.
fn name_recorders(shim: &mut Elf, plan: &Plan) {
    let recorders = plan.recorders.iter().enumerate();
    let symbols: HashMap<_, _> = recorders
        .filter_map(|(index, recorder)| {
            Some((generate::recorder_name(index), recorder.symbol.as_ref()?))
        })
        .collect();
    for global in shim.globals() {
        if let Some(symbol) = symbols.get(&global.name) {
            shim.rename(global.index, symbol);
        }
    }
}
