//! Types spelt as C spells them.

use super::entries::{DEEPEST, Die, Language, qualifier};

/// The name of a value's type. Qualifiers of the value itself are left out, as callers ignore them.
pub fn of(ty: &Die<'_>) -> gimli::Result<String> {
    let mut ty = Some(ty.clone());
    for _ in 0..DEEPEST {
        match &ty {
            Some(outer) if qualifier(outer.tag()).is_some() => ty = outer.ty()?,
            _ => break,
        }
    }
    spell(ty, String::new(), 0)
}

/// C declarations read from the inside out, so `declarator` grows as the type is unwrapped.
fn spell(ty: Option<Die<'_>>, declarator: String, depth: usize) -> gimli::Result<String> {
    let join = |name: &str| match declarator.starts_with('(') {
        true => format!("{name} {declarator}"),
        false => format!("{name}{declarator}"),
    };
    let Some(ty) = ty else {
        return Ok(join("void"));
    };
    if depth > DEEPEST {
        return Err(gimli::Error::TooManyIterations);
    }
    let wrap = |declarator| spell(ty.ty()?, declarator, depth + 1);
    let grouped = || match declarator.starts_with(['*', '&']) {
        true => format!("({declarator})"),
        false => declarator.clone(),
    };
    let keyword = match ty.tag() {
        gimli::DW_TAG_structure_type => "struct",
        gimli::DW_TAG_class_type => "class",
        gimli::DW_TAG_union_type => "union",
        gimli::DW_TAG_enumeration_type => "enum",
        _ => "",
    };
    match (ty.tag(), ty.name()) {
        (_, Some(name)) if keyword.is_empty() || ty.language() != Language::C => {
            Ok(join(usual_spelling(&name)))
        }
        (_, Some(name)) => Ok(join(&format!("{keyword} {name}"))),
        (gimli::DW_TAG_pointer_type, _) => wrap(format!("*{declarator}")),
        (gimli::DW_TAG_reference_type, _) => wrap(format!("&{declarator}")),
        (gimli::DW_TAG_rvalue_reference_type, _) => wrap(format!("&&{declarator}")),
        (gimli::DW_TAG_ptr_to_member_type, _) => {
            let class = spell(
                ty.follow(gimli::DW_AT_containing_type)?,
                String::new(),
                depth + 1,
            )?;
            wrap(format!("({class}::*{declarator})"))
        }
        (gimli::DW_TAG_restrict_type, _) => wrap(declarator.clone()),
        (gimli::DW_TAG_array_type, _) => {
            let bounds = dimensions(&ty)?.into_iter().map(|count| match count {
                Some(count) => format!("[{count}]"),
                None => "[]".into(),
            });
            wrap(grouped() + &bounds.collect::<String>())
        }
        (gimli::DW_TAG_subroutine_type, _) => {
            let mut parameters = Vec::new();
            for child in ty
                .children()?
                .iter()
                .filter(|child| !child.has(gimli::DW_AT_artificial))
            {
                parameters.push(match child.tag() {
                    // Each level of nesting could multiply the work, so it uses up the depth faster.
                    gimli::DW_TAG_formal_parameter => spell(child.ty()?, String::new(), depth + 4)?,
                    _ => "...".into(),
                });
            }
            match (ty.has(gimli::DW_AT_prototyped), parameters.as_slice()) {
                (true, []) => parameters.push("void".into()),
                (false, [only]) if only == "..." => parameters.clear(),
                _ => {}
            }
            wrap(format!("{}({})", grouped(), parameters.join(", ")))
        }
        (tag, None) => match qualifier(tag) {
            Some(word)
                if ty
                    .ty()?
                    .is_some_and(|inner| inner.tag() == gimli::DW_TAG_pointer_type) =>
            {
                wrap(format!(" {word}{declarator}"))
            }
            Some(word) => Ok(format!("{word} {}", wrap(declarator.clone())?)),
            None => Ok(join(&format!("{keyword} {{...}}"))),
        },
    }
}

/// GCC has its own order for these words.
fn usual_spelling(name: &str) -> &str {
    match name {
        "_Bool" => "bool",
        "short int" => "short",
        "short unsigned int" => "unsigned short",
        "long int" => "long",
        "long unsigned int" => "unsigned long",
        "long long int" => "long long",
        "long long unsigned int" => "unsigned long long",
        "__int128 unsigned" => "unsigned __int128",
        _ => name,
    }
}

/// An array's lengths, outermost first.
pub fn dimensions(array: &Die<'_>) -> gimli::Result<Vec<Option<u64>>> {
    let count = |range: &Die<'_>| {
        (range.number(gimli::DW_AT_count))
            .or_else(|| range.number(gimli::DW_AT_upper_bound)?.checked_add(1))
    };
    Ok(array.children()?.iter().map(count).collect())
}
