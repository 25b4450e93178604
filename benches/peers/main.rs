//! Measures tld beside its peers: `cargo bench`. `docs/performance.md` gives the method.
//!
//! `cargo bench -- boards`, `linux`, `rtems` or `scaling` runs one part.

mod boards;
mod linux;
mod process;
mod rtems;
mod scaling;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/it/support/mod.rs"]
mod support;

fn main() {
    let wanted: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    let parts: [(&str, fn()); 4] = [
        ("boards", boards::run),
        ("linux", linux::run),
        ("rtems", rtems::run),
        ("scaling", scaling::run),
    ];
    for (name, run) in parts {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            run();
        }
    }
}

fn heading(text: &str) {
    println!("\n{text}");
}

fn row(what: &str, figure: f64, unit: &str) {
    println!("  {what:<52}{figure:>9.1} {unit}");
}
