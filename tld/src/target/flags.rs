//! The flags that make the compiler agree with the program's ABI.

use std::ffi::OsString;

use super::Target;
use super::toolchain::Tool;
use crate::arch::CFlags;

use crate::program::Program;

/// `given` are the user's flags and the compiler flags among the linker's arguments. Where they do not
/// name the CPU, the program's DWARF does, or else its build attributes, or else the board.
pub fn for_program(
    program: &Program,
    target: &Target,
    compiler: &Tool,
    given: Vec<OsString>,
) -> Vec<OsString> {
    let CFlags {
        cpu,
        float_abi,
        clang_triple,
        relaxation,
        no_small_data,
        ..
    } = target.cpu.c_flags();
    let names_cpu = |flag: &str| flag.starts_with("-mcpu=") || flag.starts_with("-march=");
    let is_given = given.iter().any(|flag| names_cpu(&flag.to_string_lossy()));
    let mut flags = program.compiler_flags();
    if is_given {
        flags.retain(|flag| !names_cpu(flag));
    } else if !flags.iter().any(|flag| names_cpu(flag)) {
        let usual = || target.board.as_ref().map(|board| board.cflags.clone());
        flags.extend(cpu.or_else(usual).unwrap_or_default());
    }
    let has = |flags: &[String], start: &str| {
        let others = given.iter().chain(&compiler.arguments);
        let mut all =
            (flags.iter().map(String::as_str)).chain(others.filter_map(|flag| flag.to_str()));
        all.any(|flag| flag.starts_with(start))
    };
    for flag in float_abi {
        if has(&flags, flag.split_inclusive('=').next().unwrap_or(&flag)) {
            break;
        }
        flags.push(flag);
    }
    flags.extend(program.landing_pads().map(|pads| pads.cflag.into()));
    if let Some((relocation, flag)) = relaxation
        && !program.has_relocation(relocation)
    {
        flags.push(flag.into());
    }
    if compiler.is_clang()
        && target.system.is_freestanding()
        && !has(&flags, "--target=")
        && !has(&flags, "-target")
    {
        flags.extend(clang_triple.map(|triple| format!("--target={triple}")));
    }
    // Both the link and `-f` may name a specs file, and GCC refuses to read one twice.
    let mut specs = std::collections::HashSet::new();
    let given = with_joined_specs(given).into_iter().filter(|flag| {
        let flag = flag.to_string_lossy();
        let file = flag.trim_start_matches('-').strip_prefix("specs=");
        file.is_none_or(|file| specs.insert(file.to_owned()))
    });
    flags
        .into_iter()
        .map(OsString::from)
        .chain(given)
        .chain(
            no_small_data
                .filter(|_| !compiler.is_clang())
                .map(OsString::from),
        )
        .collect()
}

/// RTEMS 5 writes `--specs FILE` as two words.
fn with_joined_specs(flags: Vec<OsString>) -> Vec<OsString> {
    let mut joined: Vec<OsString> = Vec::new();
    for flag in flags {
        match joined.last_mut() {
            Some(last) if last == "-specs" || last == "--specs" => last.extend(["=".into(), flag]),
            _ => joined.push(flag),
        }
    }
    joined
}
