//! Questions about types that both `--capture` and the readers ask.

use super::{Member, Type, TypeId, TypeKind, Types};
use crate::error::{Error, Result};

/// How many members an error lists.
const LISTED: usize = 12;

impl Type {
    /// Whether a script can compute with it.
    pub fn is_number(&self) -> bool {
        use TypeKind::{Bool, Enum, Float, Integer, Pointer};
        matches!(
            self.kind,
            Bool | Integer { .. } | Enum { .. } | Pointer { .. } | Float
        )
    }

    pub fn is_signed(&self) -> bool {
        matches!(
            self.kind,
            TypeKind::Integer { signed: true } | TypeKind::Enum { signed: true, .. }
        )
    }
}

impl Types {
    /// A member of a struct or union, or of an anonymous one inside it.
    pub fn member(&self, ty: TypeId, name: &str) -> Result<Member> {
        let members = self.named_members(ty);
        if let Some(found) = members.iter().find(|member| member.name == name) {
            return Ok(found.clone());
        }
        let names = members.iter().map(|member| as_typed(&member.name));
        let more = (members.len() > LISTED).then_some("...");
        let listed: Vec<_> = names.clone().take(LISTED).chain(more).collect();
        let error = Error::new(format!(
            "`{}` has no member `{}`",
            self[ty].name,
            as_typed(name)
        ));
        Err(match listed.is_empty() {
            true => error.help("capture the whole of it"),
            false => error
                .help(format!("it has {}", listed.join(", ")))
                .suggest(name, names),
        })
    }

    fn named_members(&self, ty: TypeId) -> Vec<Member> {
        let (TypeKind::Struct(aggregate) | TypeKind::Union(aggregate)) = &self[ty].kind else {
            return Vec::new();
        };
        let mut named = Vec::new();
        for member in &aggregate.members {
            if !member.name.is_empty() {
                named.push(member.clone());
                continue;
            }
            named.extend(
                self.named_members(member.ty)
                    .into_iter()
                    .map(|inner| Member {
                        bit_offset: inner.bit_offset.saturating_add(member.bit_offset),
                        ..inner
                    }),
            );
        }
        named
    }
}

impl Member {
    /// Which field of a Rust tuple it is.
    pub fn position(&self) -> Option<u32> {
        self.name.strip_prefix("__")?.parse().ok()
    }
}

fn as_typed(name: &str) -> &str {
    let number = name.strip_prefix("__");
    number
        .filter(|it| it.parse::<u32>().is_ok())
        .unwrap_or(name)
}
