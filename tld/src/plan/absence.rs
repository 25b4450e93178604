//! What a name is, if it is no function of the program.

use crate::error::Error;
use crate::program::Program;

/// The most of a macro's definition that an error shows, in characters.
const SHOWN: usize = 160;

/// An error that says what `name` is instead, if the program tells.
pub fn explain(name: &str, program: &Program) -> Option<Error> {
    let wrapped = name
        .strip_prefix("__wrap_")
        .filter(|_| program.defines(name));
    if let Some(wrapped) = wrapped {
        let error = Error::new(format!("`{name}` is the program's wrapper of `{wrapped}`"));
        return Some(error.help(format!("trace `{wrapped}`, whose calls lead to it")));
    }
    if let Some(symbol) = program.symbol_for(name) {
        let error = Error::new(format!("`{name}` is linked under the name `{symbol}`"));
        return Some(error.help(format!("trace `{symbol}`")));
    }
    if let Some(found) = program.find_macro(name) {
        let mut shown: String = found.definition.chars().take(SHOWN).collect();
        if shown.len() < found.definition.len() {
            shown += " ...";
        }
        let functions: Vec<_> = found
            .functions
            .iter()
            .map(|each| format!("`{each}`"))
            .collect();
        let help = match &functions[..] {
            [] => {
                "it calls none of the program's functions; a static probe in it would show its uses"
                    .into()
            }
            all => format!("trace what it calls: {}", all.join(", ")),
        };
        let error = Error::new(format!("`{name}` is a macro, and not a function"));
        return Some(error.note(format!("#define {shown}")).help(help));
    }
    let error = match program.definers(name) {
        _ if !program.defines(name) => return None,
        [] => Error::new(format!(
            "`{name}` is only an address that the link gives, and nothing calls it directly"
        ))
        .help(
            "if it is a function, call it without `long_call` or a pointer, or trace its callers",
        ),
        _ => Error::new(format!("`{name}` is a variable, and not a function"))
            .help("if it points to a function, trace that one"),
    };
    Some(error)
}
