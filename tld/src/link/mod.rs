//! The link itself: once plain, to learn what the program is, and once with the shims.

mod additions;
mod archive;
mod arguments;
mod cache;
mod call_sites;
pub mod dependencies;
mod elf_edit;
mod fitting;
mod footprint;
mod inputs;
mod integer_only;
mod libraries;
mod map;
mod memory;
mod noinit;
mod objects;
mod patches;
mod redirect;
mod response_file;
mod runtime;
mod rust_shims;
mod rustc;
mod scratch;
mod scripts;
mod stale_addresses;
mod variables;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output, Stdio};

use self::additions::Additions;
pub use self::arguments::Arguments;
use self::dependencies::LinkersList;
use self::footprint::Footprint;
pub use self::libraries::{OBJECT_PREFIX, Prepared, prepare};
use self::redirect::Copy;
pub use self::runtime::prebuild;
use self::scratch::Scratch;
use crate::config::Tracer;
use crate::error::{Error, Result, Warning, say};
use crate::patch::KEPT;
use crate::plan::Account;
use crate::program::Program;
use crate::schema::Rings;
use crate::target::board::Board;
use crate::target::toolchain::Toolchain;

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
        beyond_reach: BTreeMap::new(),
    };
    if link.arguments.stops_early() {
        return scratch.status(&mut link.command()?);
    }
    let mut program = match link.plainly(tracer)? {
        Ok(program) => program,
        Err(status) => return Ok(status),
    };

    let listed = link.arguments.dependency_file().and_then(LinkersList::read);

    let untouched = link.arguments.clone();
    let (status, added) = loop {
        let (status, added) = link.traced(tracer, &program, board.clone())?;
        if link.beyond_reach.is_empty() {
            break (status, added);
        }
        drop(added);
        for (symbol, file) in std::mem::take(&mut link.beyond_reach) {
            program.put_beyond_reach(symbol, file);
        }
        link.arguments = untouched.clone();
    };
    // A map is written even where memory is short, which is when it is read.
    map::restore_names(&link.arguments, &scratch)?;
    if !status.success() {
        explain_failure(&added.plan.schema.rings);
        return Ok(status);
    }
    if let Some(kernel) = &added.plan.schema.kernel {
        let rings = &added.plan.schema.rings;
        let kilobytes = rings.blocks * rings.block_words / 256;
        say(&format!(
            "the kernel is {}, and a ring has {kilobytes}K",
            kernel.name
        ));
    }
    if !added.plan.port.system.is_process()
        && tracer.custom_generator().is_none()
        && link.arguments.output().is_file()
        && let Some(footprint) = Footprint::measure(&link.with_symbols()?, &program, &added)?
    {
        say(&footprint.to_string());
    }
    added.warnings(options.warn).iter().for_each(Warning::warn);
    let stale = stale_addresses::warning(&program, &link.arguments.output());
    stale.iter().for_each(Warning::warn);
    if let Some(listed) = listed {
        listed.restore(&link.arguments.output())?;
    }
    if let Some(path) = &options.dependency_file {
        dependencies::write(path, &link.arguments.output(), tracer)?;
    }
    Ok(status)
}

fn explain_failure(rings: &Rings) {
    say("the program links without tracing, but not with it");
    let bytes = u64::from(rings.cpus * rings.blocks) * u64::from(rings.block_words) * 4;
    if bytes > 0 {
        say(&format!(
            "if memory is short: the rings take {bytes} bytes (--buffer-size), and --optimize size shrinks the shims"
        ));
    }
}

struct Link<'a> {
    arguments: Arguments,
    toolchain: &'a Toolchain,
    scratch: &'a Scratch,
    /// What the last traced link found for [`Program::put_beyond_reach`]. If there is any, it was unsound.
    beyond_reach: BTreeMap<String, String>,
}

impl<'l> Link<'l> {
    fn command(&self) -> Result<Command> {
        let mut command = self.toolchain.linker.command();
        command.args(self.arguments.command_line(self.scratch)?);
        Ok(command)
    }

    fn command_keeping_symbols(&self, output: &Path) -> Result<Command> {
        let mut arguments = self
            .arguments
            .unstripped()
            .unwrap_or_else(|| self.arguments.clone());
        arguments.write_to(output);
        let mut command = self.toolchain.linker.command();
        command.args(arguments.command_line(self.scratch)?);
        Ok(command)
    }

    /// The output, or the same link with its symbols if that is stripped.
    fn with_symbols(&self) -> Result<PathBuf> {
        let output = self.arguments.output();
        if self.arguments.unstripped().is_none() {
            return Ok(output);
        }
        let copy = (self.scratch).unique(output.file_name().unwrap_or_default())?;
        (self.scratch).output(&mut self.command_keeping_symbols(&copy)?)?;
        Ok(copy)
    }

    /// The program as it links without tracing, or the status that ends the work here.
    fn plainly(&mut self, tracer: &Tracer) -> Result<Result<Program, ExitStatus>> {
        // The driver's own objects would be gone before we could read them.
        for (source, language) in self.arguments.take_sources() {
            let object = self
                .scratch
                .unique(source.with_extension("o").file_name().unwrap_or_default())?;
            let mut command = self.toolchain.linker.command();
            command
                .args(self.arguments.source_flags())
                .arg("-c")
                .arg(language)
                .arg(&source)
                .arg("-o")
                .arg(&object);
            let status = self.scratch.status(&mut command)?;
            if !status.success() {
                return Ok(Err(status));
            }
            self.scratch
                .note_stand_in(&object, &source.with_extension("o"));
            self.arguments.replace_file(&source, &object);
        }
        let image = self.scratch.unique(
            self.arguments
                .output()
                .file_name()
                .unwrap_or("a.out".as_ref()),
        )?;
        let trace = self.arguments.for_linker(inputs::TRACE);
        // The program may call a generator's code, which is not there yet.
        let lenient = tracer
            .custom_generator()
            .map(|_| self.arguments.for_linker("--unresolved-symbols=ignore-all"));
        let mut command = self.command_keeping_symbols(&image)?;
        let output = self
            .scratch
            .output(command.args(lenient).args([&trace, &trace]))?;
        if !output.status.success() {
            let _ = io::stderr().write_all(&output.stderr);
            let said = String::from_utf8_lossy(&output.stderr);
            if said.contains("file in wrong format") || said.contains("is incompatible with") {
                let linker = self.toolchain.linker.program.display();
                say(&format!(
                    "`{linker}` may be for another CPU than the objects: check --board and -c"
                ));
            }
            return Ok(Err(output.status));
        }
        if !image.exists() {
            // It was a question, such as `--version`.
            return self.scratch.status(&mut self.command()?).map(Err);
        }
        let mut program = Program::inspect(Some(&image), &inputs::from_trace(&output.stdout))?;
        program.has_lto |= inputs::shows_lto(&output.stdout);
        program.wrapped_by_user = self.arguments.wrapped();
        program.renamed_by_user = self.arguments.renamed();
        Ok(Ok(program))
    }

    fn traced<'p>(
        &mut self,
        tracer: &'p Tracer,
        program: &'p Program,
        board: Option<Board>,
    ) -> Result<(ExitStatus, Additions<'p>)>
    where
        'l: 'p,
    {
        let given = self.arguments.compiler_flags();
        let mut added =
            Additions::new(tracer, program, board, self.toolchain, given, self.scratch)?;

        let is_named = |path: &Path| self.arguments.names_file(path);
        let copies = redirect::copy_files(&added.plan.routes, program, is_named, self.scratch)?;
        redirect::substitute(&copies, &mut self.arguments, self.scratch)?;
        self.arguments.add_objects(&added.objects);
        self.wrap(added.wrapped());
        if !added.plan.port.system.is_process() && tracer.custom_generator().is_none() {
            // Even where nothing can be traced, `tld run` needs rings to find empty.
            let keep = self.arguments.for_linker("--undefined=__tld_config");
            self.arguments.append(vec![keep]);
        }
        if added.patches.is_some() {
            let keep = |symbol| self.arguments.for_linker(&format!("--undefined={symbol}"));
            self.arguments.append(KEPT.map(keep).into());
        }
        Ok((self.finish(&copies, &mut added)?, added))
    }

    fn wrap<'a>(&mut self, symbols: impl Iterator<Item = &'a str>) {
        let wraps = symbols.map(|symbol| self.arguments.for_linker(&format!("--wrap={symbol}")));
        self.arguments.append(wraps.collect());
    }

    /// Links, and once more if that helps the linker to find a copy. Accounts for those it misses.
    fn with_copies(&mut self, copies: &[Copy], account: &mut Account) -> Result<ExitStatus> {
        let mut is_first = true;
        loop {
            let (output, missed) = self.watching(copies)?;
            let may_retry = std::mem::take(&mut is_first) && output.status.success();
            if may_retry {
                let swapped = !self.toolchain.linker.is_clang()
                    && redirect::swap_start_files(&missed, &mut self.arguments, self.scratch)?;
                if redirect::insist(&missed, &mut self.arguments) || swapped {
                    continue;
                }
            }
            let _ = io::stdout().write_all(&self.scratch.with_lasting_names(&output.stdout));
            for copy in missed.into_iter().filter(|_| output.status.success()) {
                self.beyond_reach
                    .extend(copy.account_for_original(account)?);
            }
            return Ok(output.status);
        }
    }

    /// Links once, and gives the copies that the linker passed over.
    fn watching<'c>(&self, copies: &'c [Copy]) -> Result<(Output, Vec<&'c Copy>)> {
        let mut command = self.command()?;
        command.stderr(Stdio::inherit());
        if copies.iter().all(|copy| copy.is_named) {
            return Ok((self.scratch.output(&mut command)?, Vec::new()));
        }
        let trace = self.arguments.for_linker(inputs::TRACE);
        let mut output = self.scratch.output(command.args([&trace, &trace]))?;
        let missed = redirect::passed_over(copies, &inputs::from_trace(&output.stdout));
        if !self
            .arguments
            .tells_linker(&["-t", inputs::TRACE, "--verbose"])
        {
            output.stdout = inputs::without_trace(&output.stdout);
        }
        Ok((output, missed))
    }

    /// Links and patches, and does so again if the trampolines need more room than was thought.
    fn with_patches(&mut self, copies: &[Copy], added: &mut Additions<'_>) -> Result<ExitStatus> {
        let output = self.arguments.output();
        let mut status = self.with_copies(copies, &mut added.plan.account)?;
        while added.awaits_addresses()
            && status.success()
            && output.is_file()
            && self.beyond_reach.is_empty()
        {
            if added.complete(&self.with_symbols()?, &output, self.scratch)? {
                break;
            }
            status = self.scratch.status(&mut self.command()?)?;
        }
        Ok(status)
    }

    /// The traced link. The output is whole and sound, or does not exist.
    fn finish(&mut self, copies: &[Copy], added: &mut Additions<'_>) -> Result<ExitStatus> {
        let output = self.arguments.output();
        let result = self.with_patches(copies, added).and_then(|status| {
            if status.success() && output.is_file() {
                added.add_sections_to(&output)?;
                noinit::check(&output, &added.plan)?;
            }
            Ok(status)
        });
        if !result.as_ref().is_ok_and(ExitStatus::success) && output.is_file() {
            fs::remove_file(&output)
                .map_err(|error| Error::io("remove the half-written", &output, error))?;
        }
        result
    }
}
