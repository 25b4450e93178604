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
        return format!("{:#}", rustc_demangle::demangle(symbol));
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
