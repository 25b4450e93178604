//! What a function takes and returns.

use super::TypeTable;
use crate::schema::TypeId;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    /// What the caller passes, C++'s hidden parameters included. A class that goes by invisible
    /// reference is a pointer here.
    pub parameters: Vec<Parameter>,
    /// `None` for `void`.
    pub returns: Option<TypeId>,
    pub variadic: bool,
    pub noreturn: bool,
    /// It comes from the function's own definition, so the function is not written in assembly.
    pub is_definition: bool,
    /// The parameters that its optimised code never reads, counted from 1.
    pub unread: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Empty if it has none, as in most declarations.
    pub name: String,
    pub ty: TypeId,
}

impl Parameter {
    /// The name of the hidden parameter that says where to put the result.
    pub const RESULT: &str = "return";
}

impl Signature {
    /// As C would declare it.
    pub fn declaration(&self, name: &str, types: &TypeTable) -> String {
        let mut parameters: Vec<String> = (self.parameters.iter())
            .map(|parameter| declare(&types[parameter.ty].name, &parameter.name))
            .collect();
        if self.variadic {
            parameters.push("...".into());
        } else if parameters.is_empty() {
            parameters.push("void".into());
        }
        let returns = self.returns.map_or("void", |ty| &types[ty].name);
        declare(returns, &format!("{name}({})", parameters.join(", ")))
    }
}

/// Declares `name` with the type that is spelt `ty`.
fn declare(ty: &str, name: &str) -> String {
    match ty.find("(*)") {
        _ if name.is_empty() => ty.to_owned(),
        Some(at) => format!("{}{name}{}", &ty[..at + 2], &ty[at + 2..]),
        None => format!("{ty} {name}"),
    }
}
