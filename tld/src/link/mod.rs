//! The link itself: once plain, to learn what the program is, and once with the shims.

mod arguments;
mod cache;
mod dependencies;
mod elf_edit;
mod inputs;
mod objects;
mod response_file;
mod runtime;
mod rustc;
mod scratch;

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, ExitStatus};

use self::arguments::Arguments;
use self::elf_edit::Elf;
use self::objects::CCompiler;
use self::scratch::Scratch;
use crate::config::Tracer;
use crate::error::{Error, Result, Warning};
use crate::plan::Plan;
use crate::program::Program;
use crate::program::users_c::Compiler;
use crate::target::board::Board;
use crate::target::toolchain::Toolchain;
use crate::target::{Target, flags};

/// Links with tracing. Where a compiler or linker fails, it has said why, and its status is returned.
pub fn run(tracer: &Tracer, arguments: Vec<OsString>) -> Result<ExitStatus> {
    let options = &tracer.options;
    tracer.warnings.iter().for_each(Warning::warn);
    let board = options.board.as_ref().map(Board::load).transpose()?;
    let toolchain = Toolchain::choose(
        options,
        board.as_ref().and_then(|board| board.compiler.as_deref()),
    )?;
    let scratch = Scratch::new(options)?;
    let mut link = Link {
        arguments: Arguments::parse(arguments, &toolchain.linker.program)?,
        toolchain: &toolchain,
        scratch: &scratch,
    };
    let program = match link.plainly()? {
        Ok(program) => program,
        Err(status) => return Ok(status),
    };

    let target = Target::of(&program, board, options)?;
    let given = link
        .arguments
        .compiler_flags()
        .into_iter()
        .chain(toolchain.cflags.iter().cloned());
    let compiler = CCompiler {
        tool: &toolchain.compiler,
        flags: flags::for_program(&target.cpu, target.board.as_ref(), given.collect()),
        system: target.system,
    };
    let for_users_c = Compiler {
        command: &|| compiler.command(),
        folder: scratch.folder(),
    };
    let plan = Plan::new(tracer, &program, &target, for_users_c)?;
    if options.warn {
        plan.warnings.iter().for_each(Warning::warn);
    }
    let objects = objects::build(&plan, &program, &target, &compiler, options, &scratch)?;

    link.arguments.add_objects(&objects);
    let wrapped = plan.functions.iter().filter(|function| function.wrap);
    let status = link.finish(
        wrapped.map(|function| function.symbol.as_str()),
        &objects::sections(&plan, &target),
    )?;
    if let Some(path) = options
        .dependency_file
        .as_ref()
        .filter(|_| status.success())
    {
        dependencies::write(path, &link.arguments.output(), tracer)?;
    }
    Ok(status)
}

struct Link<'a> {
    arguments: Arguments,
    toolchain: &'a Toolchain,
    scratch: &'a Scratch,
}

impl Link<'_> {
    fn command(&self) -> Result<Command> {
        let mut command = self.toolchain.linker.command();
        command.args(self.arguments.command_line(self.scratch)?);
        Ok(command)
    }

    /// The program as it links without tracing, or the status that ends the work here.
    fn plainly(&mut self) -> Result<Result<Program, ExitStatus>> {
        // The driver's own objects would be gone before we could read them.
        for source in self.arguments.sources() {
            let object = self
                .scratch
                .unique(source.with_extension("o").file_name().unwrap_or_default())?;
            let mut command = self.toolchain.linker.command();
            command
                .args(self.arguments.source_flags())
                .arg("-c")
                .arg(&source)
                .arg("-o")
                .arg(&object);
            let status = self.scratch.status(&mut command)?;
            if !status.success() {
                return Ok(Err(status));
            }
            self.arguments.replace_file(&source, &object);
        }
        let image = self.scratch.unique(
            self.arguments
                .output()
                .file_name()
                .unwrap_or("a.out".as_ref()),
        )?;
        let trace = self.arguments.for_linker(inputs::TRACE);
        let output = self
            .scratch
            .output(self.command()?.args([&trace, &trace]).arg("-o").arg(&image))?;
        if !output.status.success() {
            let _ = io::stderr().write_all(&output.stderr);
            return Ok(Err(output.status));
        }
        if !image.exists() {
            // It was a question, such as `--version`.
            return self.scratch.status(&mut self.command()?).map(Err);
        }
        Program::inspect(Some(&image), &inputs::from_trace(&output.stdout)).map(Ok)
    }

    /// The traced link. The output is whole and has `sections`, or does not exist.
    fn finish<'a>(
        &mut self,
        wrapped: impl Iterator<Item = &'a str>,
        sections: &[(&str, String)],
    ) -> Result<ExitStatus> {
        let wraps = wrapped
            .map(|symbol| self.arguments.for_linker(&format!("--wrap={symbol}")))
            .collect();
        self.arguments.append(wraps);
        let output = self.arguments.output();
        let result = self
            .scratch
            .status(&mut self.command()?)
            .and_then(|status| match status.success() {
                true => restore_sections(&output, sections).map(|()| status),
                false => Ok(status),
            });
        if !result.as_ref().is_ok_and(ExitStatus::success) && output.is_file() {
            fs::remove_file(&output)
                .map_err(|error| Error::io("remove the half-written", &output, error))?;
        }
        result
    }
}

/// Puts back the sections that a linker script has discarded.
fn restore_sections(path: &Path, sections: &[(&str, String)]) -> Result<()> {
    if sections.is_empty() || !path.is_file() {
        return Ok(());
    }
    let mut elf = Elf::parse(scratch::read(path)?, &path.display().to_string())?;
    let names = elf.section_names();
    let missing: Vec<_> = sections
        .iter()
        .filter(|(name, _)| !names.iter().any(|known| known == name))
        .collect();
    if missing.is_empty() {
        return Ok(());
    }
    for (name, text) in missing {
        elf.add_section(name, text.as_bytes());
    }
    scratch::write(path, elf.finish())
}
