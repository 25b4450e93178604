//! What a board's C expressions ask of the port. A wrong "no" here costs only speed.

use object::{Object, ObjectSymbol, SymbolKind};

use crate::error::Result;
use crate::program::Program;

/// Casts that leave a word as it is.
const CASTS: [&str; 2] = ["(uintptr_t)", "(uint32_t)"];

fn without_casts(expression: &str) -> &str {
    let expression = expression.trim();
    let rest = CASTS.iter().find_map(|cast| expression.strip_prefix(cast));
    rest.map_or(expression, without_casts)
}

/// Whether the expression may call a function, which may be traced.
pub fn may_call(expression: &str) -> bool {
    without_casts(expression).contains('(')
}

/// The variable that the expression reads, if it does no more and the image has that as a word.
pub fn word_variable(expression: &str, program: &Program) -> Result<Option<String>> {
    let (name, image) = (without_casts(expression), program.image_code()?);
    let symbol = image.as_ref().and_then(|it| it.elf.symbol_by_name(name));
    let is_word = symbol.is_some_and(|it| it.kind() == SymbolKind::Data && it.size() == 4);
    Ok(is_word.then(|| name.into()))
}
