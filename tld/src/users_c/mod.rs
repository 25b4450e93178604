//! What a configuration says in C: written signatures, named headers and the buffer's size.
//!
//! The compiler reads all of it, and the types come back as DWARF, so nothing here parses C.

mod compiler;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use object::{Object, ObjectSymbol};

pub use self::compiler::{Compiler, Origins};
use crate::abi::{Signature, TypeTable};
use crate::config::{FunctionSet, Tracer, WrittenSignature};
use crate::error::{Error, Placed, Result};
use crate::program::{Input, ObjectFile, Program, Refusal, Signatures, pointed_to_signatures};
use crate::schema::{TypeId, TypeKind};

pub const BUFFER_SIZE: &str = "RTLD_TRACE_BUFFER_SIZE";
const WRITTEN: &str = "__tld_written_";
const DECLARED: &str = "__tld_declared_";

/// rtems-tld's generators include these, so configurations use their types without a `header`.
const USUAL_HEADERS: &str = "#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>\n\
                             #ifdef __rtems__\n#include <rtems.h>\n#endif";

/// A signature and the set that it is in.
pub type InSet<'a> = (&'a FunctionSet, &'a Placed<WrittenSignature>);

/// For each function, the first signature written for it. A user's comes before the library's.
pub fn written_signatures(tracer: &Tracer) -> HashMap<&str, InSet<'_>> {
    let mut sets: Vec<_> = tracer.function_sets.iter().collect();
    sets.sort_by_key(|set| set.is_library);
    let mut by_name = HashMap::new();
    for set in sets {
        for written in &set.signatures {
            by_name
                .entry(written.value.function.as_str())
                .or_insert((set, written));
        }
    }
    by_name
}

/// Fills the gaps in `found` from the configuration, and checks written signatures against DWARF.
pub fn complete_signatures(
    found: &mut Signatures,
    tracer: &Tracer,
    compiler: Compiler<'_>,
    types: &mut TypeTable,
) -> Result<()> {
    let by_name = written_signatures(tracer);
    let users = found
        .keys()
        .filter_map(|symbol| by_name.get(symbol.as_str()));
    let users: Vec<_> = users.filter(|(set, _)| !set.is_library).copied().collect();
    read_written(&users, found, tracer, compiler, types)?;
    read_declared(found, tracer, compiler, types)?;
    let library = gaps(found).filter_map(|symbol| by_name.get(symbol));
    let library: Vec<_> = library.filter(|(set, _)| set.is_library).copied().collect();
    read_written(&library, found, tracer, compiler, types)
}

/// The value of `RTLD_TRACE_BUFFER_SIZE`, if a `define` or a `-D` flag gives it.
pub fn defined_buffer_size(tracer: &Tracer, compiler: Compiler<'_>) -> Result<Option<Placed<u64>>> {
    let sets: Vec<_> = tracer
        .function_sets
        .iter()
        .filter(|set| !set.is_library)
        .collect();
    let mut defines = tracer
        .defines
        .iter()
        .chain(sets.iter().flat_map(|set| &set.defines));
    let define = defines.find(|define| define.value.contains(BUFFER_SIZE));
    let mut flags = tracer.options.cflags.iter();
    if define.is_none() && !flags.any(|flag| flag.to_string_lossy().contains(BUFFER_SIZE)) {
        return Ok(None);
    }
    let place = define.and_then(|define| define.place.clone());
    let path = compile(tracer, compiler, &sets, "buffer-size.c", |origins| {
        let array = format!("char {WRITTEN}size[{BUFFER_SIZE}];");
        let help = "the size must be a constant number of bytes";
        let array = origins.user(&array, place.as_ref(), help);
        format!("#ifdef {BUFFER_SIZE}\n{array}\n#endif")
    })?;
    let file = ObjectFile::open(&path)?;
    let object = file.parse()?;
    let array = object.symbol_by_name(&format!("{WRITTEN}size"));
    let value = array.map(|array| array.size());
    Ok(value.map(|value| Placed { value, place }))
}

/// The C that comes before anything that uses the types of `sets`.
fn preamble(tracer: &Tracer, sets: &[&FunctionSet], origins: &mut Origins) -> String {
    let mut parts = vec![(&tracer.defines[..], &[][..])];
    if let Some(generator) = tracer.custom_generator() {
        parts.push((&generator.defines, &generator.headers));
    }
    let is_wanted = |set: &&FunctionSet| sets.iter().any(|wanted| std::ptr::eq(*wanted, *set));
    let sets = tracer.function_sets.iter().filter(is_wanted);
    parts.extend(sets.map(|set| (&set.defines[..], &set.headers[..])));
    parts.push((&[], &tracer.options.headers));

    let mut lines = Vec::new();
    let mut included = HashSet::new();
    for (defines, headers) in parts {
        lines.extend(defines.iter().map(|define| origins.line(define)));
        for header in headers {
            // A header without guards may be named by two sets. Other lines, such as `#endif`, may repeat.
            let is_include = !header.value.starts_with('#') || header.value.contains("include");
            if !is_include || included.insert(&header.value) {
                lines.push(origins.header(header));
            }
        }
    }
    lines.join("\n")
}

/// The symbols whose signature a declaration could still give.
fn gaps(found: &Signatures) -> impl Iterator<Item = &str> {
    let gaps = found.iter().filter(|(_, answer)| is_gap(answer));
    gaps.map(|(symbol, _)| symbol.as_str())
}

fn is_gap(answer: &Result<Signature, Refusal>) -> bool {
    use Refusal::{Damaged, MaybeRustAbi, NoDwarf, NoPrototype};
    matches!(
        answer,
        Err(NoDwarf | NoPrototype | MaybeRustAbi | Damaged(_))
    )
}

fn read_written(
    wanted: &[InSet<'_>],
    found: &mut Signatures,
    tracer: &Tracer,
    compiler: Compiler<'_>,
    types: &mut TypeTable,
) -> Result<()> {
    if wanted.is_empty() {
        return Ok(());
    }
    let names: Vec<_> = (0..wanted.len())
        .map(|index| format!("{WRITTEN}{index}"))
        .collect();
    let sets: Vec<_> = wanted.iter().map(|(set, _)| *set).collect();
    let path = compile(tracer, compiler, &sets, "signatures.c", |origins| {
        let lines = wanted.iter().zip(&names).map(|((_, written), name)| {
            let help = "write types without names, and give each one's header in `header`";
            origins.user(
                &definition(name, &written.value),
                written.place.as_ref(),
                help,
            )
        });
        lines.collect::<Vec<_>>().join("\n")
    })?;
    let program = Program::inspect(
        None,
        &[Input {
            path,
            members: None,
        }],
    )?;
    let mut compiled = program.signatures(names.iter().map(String::as_str), types)?;
    for ((_, written), name) in wanted.iter().zip(&names) {
        let (Some(answer), Some(mut signature)) = (
            found.get_mut(&written.value.function),
            compiled.remove(name),
        ) else {
            continue;
        };
        let parameters = signature
            .iter_mut()
            .flat_map(|signature| &mut signature.parameters);
        parameters.for_each(|parameter| parameter.name.clear());
        if is_gap(answer) {
            *answer = signature;
        } else if let (Ok(real), Ok(signature)) = (&answer, &signature) {
            check_agreement(written, signature, real, types)?;
        }
    }
    Ok(())
}

/// A definition, as compilers describe no function that is only declared.
fn definition(name: &str, written: &WrittenSignature) -> String {
    format!("{} {{ __builtin_trap(); }}", written.declaration(name))
}

impl WrittenSignature {
    /// Declares `name`, with parameters `a1` and on.
    pub fn declaration(&self, name: &str) -> String {
        let parameters = self
            .parameters
            .iter()
            .zip(1..)
            .map(|(ty, number)| match ty.as_str() {
                "..." => ty.clone(),
                _ => format!("{} a{number}", as_specifier(ty)),
            });
        let parameters = parameters.collect::<Vec<_>>().join(", ");
        let parameters = if parameters.is_empty() {
            "void"
        } else {
            &parameters
        };
        format!("{} {name}({parameters})", as_specifier(&self.returns))
    }
}

/// A type in a form that a name can follow, which `void (*)(int)` is not.
pub fn as_specifier(ty: &str) -> String {
    match ty.contains(['(', '[']) {
        true => format!("__typeof__({ty})"),
        false => ty.into(),
    }
}

fn check_agreement(
    written: &Placed<WrittenSignature>,
    ours: &Signature,
    real: &Signature,
    types: &TypeTable,
) -> Result<()> {
    // Signedness, names and what a pointer points to make no difference to a call.
    let passing = |id: TypeId| {
        let class = match types[id].kind {
            TypeKind::Bool
            | TypeKind::Integer { .. }
            | TypeKind::Enum { .. }
            | TypeKind::Pointer { .. } => 0,
            TypeKind::Float | TypeKind::ExtendedFloat => 1,
            _ => 2,
        };
        (class, types[id].size)
    };
    let shape = |signature: &Signature| {
        let parameters = signature
            .parameters
            .iter()
            .map(|parameter| passing(parameter.ty));
        (
            signature.returns.map(passing),
            parameters.collect::<Vec<_>>(),
            signature.variadic,
        )
    };
    if shape(ours) == shape(real) {
        return Ok(());
    }
    let name = &written.value.function;
    Err(Error::new(format!(
        "the signature of `{name}` disagrees with the program's DWARF"
    ))
    .at(&written.place)
    .note(format!("written: {}", ours.declaration(name, types)))
    .note(format!("  DWARF: {}", real.declaration(name, types)))
    .help("correct it, or remove it: the DWARF is enough"))
}

/// Looks for the functions that still lack a signature in the headers that the user named.
fn read_declared(
    found: &mut Signatures,
    tracer: &Tracer,
    compiler: Compiler<'_>,
    types: &mut TypeTable,
) -> Result<()> {
    let has_headers = |set: &&FunctionSet| !set.is_library && !set.headers.is_empty();
    let sets: Vec<_> = tracer.function_sets.iter().filter(has_headers).collect();
    let is_identifier = |symbol: &&str| {
        symbol
            .chars()
            .all(|letter| letter.is_alphanumeric() || letter == '_')
    };
    let wanted: Vec<_> = gaps(found).filter(is_identifier).collect();
    if wanted.is_empty() || (sets.is_empty() && tracer.options.headers.is_empty()) {
        return Ok(());
    }
    let path = compile(tracer, compiler, &sets, "headers.c", |origins| {
        let lines = wanted.iter().map(|name| {
            let pointer = origins.attempt(&format!("__typeof__({name}) *{DECLARED}{name};"));
            format!("#undef {name}\n{pointer}")
        });
        // Without any variable there would be no DWARF to read.
        format!(
            "{}\nint __tld_present;",
            lines.collect::<Vec<_>>().join("\n")
        )
    })?;
    found.extend(pointed_to_signatures(&path, DECLARED, types)?);
    Ok(())
}

/// Compiles a file that is only there to be read.
fn compile(
    tracer: &Tracer,
    compiler: Compiler<'_>,
    sets: &[&FunctionSet],
    name: &str,
    body: impl Fn(&mut Origins) -> String,
) -> Result<PathBuf> {
    // Without the last, clang would declare `malloc` for a header that does not.
    let flags = [
        "-O0",
        "-g2",
        "-gno-split-dwarf",
        "-fno-common",
        "-fno-builtin",
    ];
    let source = compiler.folder.join(name);
    compile_after_headers(tracer, compiler, sets, &source, &flags, |origins| {
        Ok(body(origins))
    })
}

/// Compiles `body` after the configuration's defines and headers and, if that fails, after the
/// usual headers as well. Returns the object's path.
pub fn compile_after_headers(
    tracer: &Tracer,
    compiler: Compiler<'_>,
    sets: &[&FunctionSet],
    source: &Path,
    flags: &[&str],
    body: impl FnOnce(&mut Origins) -> Result<String>,
) -> Result<PathBuf> {
    let mut origins = Origins::default();
    let (preamble, body) = (preamble(tracer, sets, &mut origins), body(&mut origins)?);
    let attempt = |preamble: &str| {
        let text = format!(
            "/* Generated by tld. Edits are lost at the next link. */\n\n{preamble}\n{body}"
        );
        compiler.compile(tracer, (&text, &origins), source, flags)
    };
    attempt(&preamble).or_else(|plain| {
        let again = attempt(&with_usual_headers(&preamble));
        again.map_err(|again| if again.has_place() { again } else { plain })
    })
}

/// `preamble` with the usual headers. They follow its defines, but its own headers may need them.
fn with_usual_headers(preamble: &str) -> String {
    let mut lines: Vec<_> = preamble.lines().collect();
    let first_header = lines.iter().position(|line| line.contains("#include"));
    lines.insert(first_header.unwrap_or(lines.len()), USUAL_HEADERS);
    lines.join("\n")
}

#[cfg(test)]
mod tests;
