//! The signatures of the C library's commonest functions. Compilers know these themselves, and so
//! often leave their declarations out of the DWARF.

use super::{Function, Parameter, Program, Refusal, Signature, Signatures, TypeTable};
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
                naked: false,
            });
        }
    }

    pub fn is_from_c_library(&self, function: &Function) -> bool {
        let path = function.object.map(|index| &self.objects[index].path);
        let name = path.and_then(|path| path.file_stem()?.to_str());
        name.is_some_and(|name| {
            matches!(
                name.split(['-', '_']).next(),
                Some("libc" | "libg" | "libm")
            )
        })
    }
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
