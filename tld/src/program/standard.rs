//! The signatures of the C library's commonest functions. Compilers know these themselves, and so
//! often leave their declarations out of the DWARF.

use std::path::Path;

use object::{NameOrOrdinal, Object};

use super::{Function, Program, Refusal, Signatures};
use crate::abi::{Parameter, Signature, TypeTable};
use crate::schema::{Type, TypeId, TypeKind};

#[derive(Clone, Copy)]
enum Kind {
    Int,
    Size,
    Pointer,
    Buffer,
    Text,
    /// `...`
    More,
    Void,
    Never,
}
use Kind::*;

#[rustfmt::skip]
const STANDARD: &[(&str, Kind, &[Kind])] = &[
    // With _FORTIFY_SOURCE, calls go to these.
    ("__fprintf_chk", Int, &[Pointer, Int, Text, More]),
    ("__memcpy_chk", Pointer, &[Pointer, Pointer, Size, Size]),
    ("__memmove_chk", Pointer, &[Pointer, Pointer, Size, Size]),
    ("__memset_chk", Pointer, &[Pointer, Int, Size, Size]),
    ("__printf_chk", Int, &[Int, Text, More]),
    ("__snprintf_chk", Int, &[Buffer, Size, Int, Size, Text, More]),
    ("__sprintf_chk", Int, &[Buffer, Int, Size, Text, More]),
    ("abort", Never, &[]),
    ("calloc", Pointer, &[Size, Size]),
    ("exit", Never, &[Int]),
    ("fprintf", Int, &[Pointer, Text, More]),
    ("fputc", Int, &[Int, Pointer]),
    ("fputs", Int, &[Text, Pointer]),
    ("free", Void, &[Pointer]),
    ("fwrite", Size, &[Pointer, Size, Size, Pointer]),
    ("malloc", Pointer, &[Size]),
    ("memchr", Pointer, &[Pointer, Int, Size]),
    ("memcmp", Int, &[Pointer, Pointer, Size]),
    ("memcpy", Pointer, &[Pointer, Pointer, Size]),
    ("memmove", Pointer, &[Pointer, Pointer, Size]),
    ("memset", Pointer, &[Pointer, Int, Size]),
    ("printf", Int, &[Text, More]),
    ("putchar", Int, &[Int]),
    ("puts", Int, &[Text]),
    ("realloc", Pointer, &[Pointer, Size]),
    ("snprintf", Int, &[Buffer, Size, Text, More]),
    ("sprintf", Int, &[Buffer, Text, More]),
    ("strcat", Buffer, &[Buffer, Text]),
    ("strchr", Buffer, &[Text, Int]),
    ("strcmp", Int, &[Text, Text]),
    ("strcpy", Buffer, &[Buffer, Text]),
    ("strdup", Buffer, &[Text]),
    ("strlen", Size, &[Text]),
    // These two may be given bytes with no end, which are not text.
    ("strncmp", Int, &[Buffer, Buffer, Size]),
    ("strncpy", Buffer, &[Buffer, Buffer, Size]),
];

/// A compiler calls these even where there is no C library, so they mean the same in any program.
const ALWAYS_STANDARD: &[&str] = &["memcmp", "memcpy", "memmove", "memset"];

impl Program {
    /// Fills the gaps in `found` that the C standard can.
    pub fn add_standard_signatures(&self, found: &mut Signatures, types: &mut TypeTable) {
        for &(symbol, returns, parameters) in STANDARD {
            let Some(gap @ Err(Refusal::NoDwarf | Refusal::NoPrototype)) = found.get_mut(symbol)
            else {
                continue;
            };
            let is_library =
                |function: &Function| function.imported || self.is_from_c_library(function);
            if !ALWAYS_STANDARD.contains(&symbol) && !self.function(symbol).is_some_and(is_library)
            {
                continue;
            }
            let mut intern = |kind| intern(kind, self.cpu.pointer_size(), types);
            let named = parameters.iter().filter_map(|&kind| intern(kind));
            *gap = Ok(Signature {
                parameters: named
                    .map(|ty| Parameter {
                        name: String::new(),
                        ty,
                    })
                    .collect(),
                returns: intern(returns),
                variadic: matches!(parameters.last(), Some(More)),
                noreturn: matches!(returns, Never),
                is_definition: false,
                unread: Vec::new(),
            });
        }
    }

    pub fn is_from_c_library(&self, function: &Function) -> bool {
        (function.object).is_some_and(|index| is_c_library(&self.objects[index].path))
    }

    pub fn is_from_shared_c_library(&self, function: &Function) -> bool {
        let image = self.image.as_ref().and_then(|image| image.parse().ok());
        let imports = image.as_ref().and_then(|image| image.imports().ok());
        imports.into_iter().flatten().flatten().any(|import| {
            import.name() == NameOrOrdinal::Name(function.symbol.as_bytes())
                && import.library().starts_with(b"libc.so")
        })
    }

    /// Whether a new reference to one of the C library's functions might lead to the program's own.
    pub fn may_replace_in_c_library(&self, symbol: &str) -> bool {
        let is_own = |function: &Function| {
            !self.is_from_c_library(function) && !self.is_from_shared_c_library(function)
        };
        let mut definers = self.definers(symbol).iter();
        let mut archives = self
            .inputs
            .iter()
            .filter(|input| !is_c_library(&input.path));
        self.function(symbol).is_some_and(is_own)
            || definers.any(|&index| !is_c_library(&self.objects[index].path))
            || archives.any(|archive| archive.lists(symbol))
    }
}

fn is_c_library(path: &Path) -> bool {
    let name = path.file_stem().and_then(|name| name.to_str());
    matches!(
        name.and_then(|name| name.split(['-', '_']).next()),
        Some("libc" | "libg" | "libm")
    )
}

fn intern(kind: Kind, word: u32, types: &mut TypeTable) -> Option<TypeId> {
    let (name, size, kind) = match kind {
        Int => ("int", 4, TypeKind::Integer { signed: true }),
        Size => ("size_t", word, TypeKind::Integer { signed: false }),
        Pointer => ("void*", word, TypeKind::Pointer { text: false }),
        Buffer => ("char*", word, TypeKind::Pointer { text: false }),
        Text => ("const char*", word, TypeKind::Pointer { text: true }),
        More | Void | Never => return None,
    };
    Some(types.intern(Type {
        name: name.into(),
        size,
        kind,
    }))
}
