//! The names that C++ and Rust give the linker.

use cpp_demangle::DemangleOptions;

/// Rust's older mangling is that of a C++ variable, with a hash for its last part.
pub fn is_rust_mangled(symbol: &str) -> bool {
    let hashed = || {
        symbol.rsplit_once("17h").is_some_and(|(_, hash)| {
            let digits = hash.bytes().take_while(u8::is_ascii_hexdigit).count();
            digits == 17 && hash.as_bytes()[16] == b'E'
        })
    };
    (symbol.starts_with("_R") || symbol.starts_with("_ZN") && hashed())
        && rustc_demangle::try_demangle(symbol).is_ok()
}

/// The name in the source, without parameters. A clone keeps its suffix, such as `.part.0`.
pub fn demangle(symbol: &str) -> String {
    if is_rust_mangled(symbol) {
        return without_brackets(format!("{:#}", rustc_demangle::demangle(symbol)));
    }
    let (base, suffix) = symbol.split_at(symbol.find('.').unwrap_or(symbol.len()));
    let options = DemangleOptions::new().no_params().no_return_type();
    let parsed = base
        .starts_with("_Z")
        .then(|| cpp_demangle::Symbol::new(base).ok());
    match parsed
        .flatten()
        .and_then(|parsed| parsed.demangle_with_options(&options).ok())
    {
        Some(name) => name + suffix,
        None => symbol.to_owned(),
    }
}

/// A symbol, apart from what an optimiser added to it.
#[derive(Debug, PartialEq, Eq)]
pub struct Mangled<'a> {
    pub original: &'a str,
    /// What kind of copy it is, such as `constprop.0`.
    pub clone: Option<String>,
    /// It was local, and was given a name of its own for the link.
    pub is_renamed: bool,
}

impl<'a> Mangled<'a> {
    pub fn new(symbol: &'a str) -> Self {
        const RENAMINGS: [&str; 4] = ["llvm", "lto_priv", "localalias", "__uniq"];
        // Rust's older names have dots of their own, before the hash.
        let from = match symbol.starts_with("_ZN") && is_rust_mangled(symbol) {
            true => symbol.rfind("17h").unwrap_or(0),
            false => usize::from(symbol.starts_with('.')),
        };
        let dot = symbol[from..].find('.').map(|dot| from + dot);
        let (original, suffix) = symbol.split_at(dot.unwrap_or(symbol.len()));
        let (mut kept, mut is_of_clone, mut is_renamed) = (Vec::new(), false, false);
        for part in suffix.split('.').skip(1) {
            // A number belongs to the word before it.
            if !part.starts_with(|letter: char| letter.is_ascii_digit()) {
                is_of_clone = !RENAMINGS.contains(&part);
            }
            is_renamed |= !is_of_clone;
            kept.extend(is_of_clone.then_some(part));
        }
        Self {
            original,
            clone: (!kept.is_empty()).then(|| kept.join(".")),
            is_renamed,
        }
    }
}

/// What stands between the bracket that starts `text` and its match, and what follows.
fn bracketed(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix('<')?;
    let (end, _) = outside_brackets(text).find(|&(_, letter)| letter == '>')?;
    Some((&text[..end], &text[end + 1..]))
}

/// The letters that are in no pair of angle brackets, with their places.
fn outside_brackets(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut depth = 0_u32;
    text.char_indices().filter(move |&(at, letter)| {
        let is_outside = depth == 0 && letter != '<';
        let closes = letter == '>' && !text[..at].ends_with('-');
        depth = (depth + u32::from(letter == '<')).saturating_sub(closes.into());
        is_outside && (letter != '>' || closes)
    })
}

fn without_generics(text: &str) -> String {
    let bare: String = outside_brackets(text).map(|(_, letter)| letter).collect();
    bare.replace("::::", "::").trim_end_matches("::").into()
}

/// Rust's newer mangling writes `<app::Meter>::add` for the older one's `app::Meter::add`.
fn without_brackets(name: String) -> String {
    match bracketed(&name) {
        Some((ty, rest))
            if ty.contains("::") && !without_generics(ty).contains([' ', '&', '[', '(']) =>
        {
            format!("{ty}{rest}")
        }
        _ => name,
    }
}

/// The plain paths by which a Rust function is known besides its name: with no generic arguments,
/// and for a method under its type. A trait's method for a standard type is under the trait too.
pub fn rust_paths(name: &str) -> Vec<String> {
    let qualified = name.find("<impl ").map_or(name, |at| &name[at..]);
    let Some((inside, rest)) = bracketed(qualified) else {
        return Vec::from_iter(name.contains('<').then(|| without_generics(name)));
    };
    let inside = without_generics(inside);
    let (ty, of_trait) = match inside.strip_prefix("impl ") {
        Some(both) => (both.split_once(" for ")).map_or((both, None), |(of, ty)| (ty, Some(of))),
        None => (inside.split_once(" as ")).map_or((&*inside, None), |(ty, of)| (ty, Some(of))),
    };
    let ty = ty.rsplit([' ', '&']).next().unwrap_or(ty);
    let is_standard =
        (ty.split_once("::")).is_none_or(|(first, _)| matches!(first, "core" | "alloc" | "std"));
    let owners = [Some(ty), of_trait.filter(|_| is_standard)]
        .into_iter()
        .flatten();
    (owners.map(|owner| without_generics(&format!("{owner}{rest}")))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clone_is_told_from_a_renamed_function() {
        let rust = "_ZN44_$LT$app..Meter$u20$as$u20$app..Readable$GT$4read17h0123456789abcdefE";
        for (symbol, original, clone, is_renamed) in [
            ("f", "f", None, false),
            (".umul", ".umul", None, false),
            (
                "f.constprop.0.isra.0",
                "f",
                Some("constprop.0.isra.0"),
                false,
            ),
            ("f.lto_priv.0.part.1", "f", Some("part.1"), true),
            ("f.17", "f", None, true),
            (rust, rust, None, false),
            (&format!("{rust}.llvm.8123"), rust, None, true),
        ] {
            let clone = clone.map(String::from);
            let expected = Mangled {
                original,
                clone,
                is_renamed,
            };
            assert_eq!(Mangled::new(symbol), expected);
        }
    }

    #[test]
    fn rust_functions_have_plain_paths() {
        assert_eq!(
            without_brackets("<app::Ring<u8, 4>>::push".into()),
            "app::Ring<u8, 4>::push"
        );
        for (name, paths) in [
            ("app::Meter::add", &[][..]),
            ("app::Ring<T,_>::push", &["app::Ring::push"]),
            ("app::apply::<fn(u8) -> u8>", &["app::apply"]),
            (
                "app::apply::<u8>::{closure#0}",
                &["app::apply::{closure#0}"],
            ),
            (
                "<app::Meter as core::fmt::Display>::fmt",
                &["app::Meter::fmt"],
            ),
            (
                "<&mut app::Ring<T> as app::Sink<u8>>::put",
                &["app::Ring::put"],
            ),
            (
                "<u32 as app::Shape>::area",
                &["u32::area", "app::Shape::area"],
            ),
            ("app::more::<impl app::Meter>::sub", &["app::Meter::sub"]),
            (
                "app::more::<impl core::ops::Add for app::Meter>::add",
                &["app::Meter::add"],
            ),
        ] {
            assert_eq!(rust_paths(name), paths, "{name}");
        }
    }
}
