//! `tld` as cargo's linker and runner on Linux.

use super::build_script::{CALLS, MAIN, SUM};
use super::{HOST, Package, assert_did_nothing, assert_says, from_manual, is_traced};
use crate::support::{Running, tld};

const OWN: &str = r#"
#[inline(never)] #[unsafe(no_mangle)] extern "C" fn own_kept(n: u8) -> u8 { n + 1 }
#[inline(always)] #[unsafe(no_mangle)] extern "C" fn own_small(n: u8) -> u8 { n + 2 }
#[inline(never)] #[unsafe(no_mangle)] fn own_rust(text: &str) -> u8 { text.len() as u8 }
fn main() {
    sum_sys::main();
    let text = std::hint::black_box(twice::twice!("ab"));
    println!("{}", own_kept(own_small(own_rust(text.0))));
}
#[test] fn calls_nothing() {}
"#;

const MACRO: &str = r#"
#[proc_macro]
pub fn twice(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    format!("({input}, {input})").parse().unwrap()
}"#;

const SYS_SCRIPT: &str = r#"
fn main() { cc::Build::new().file("sum.c").compile("sum"); }"#;

/// A program with a `-sys` dependency, a procedural macro and functions of its own.
fn package(name: &'static str, rest: &str) -> Package {
    let manifest = |name: &str, rest: &str| {
        format!("[package]\nname = \"{name}\"\nedition = \"2024\"\n{rest}")
    };
    let dependencies = "[dependencies]\nsum-sys.path = \"sys\"\ntwice.path = \"twice\"\n";
    let mut package = Package::new(name, &format!("{dependencies}{rest}"));
    // Another linker for the host would make the other tests' build-dependencies stale, and theirs these.
    package.target_folder.set_file_name("cargo-with-tld");
    let sys = manifest("sum-sys", "[build-dependencies]\ncc = \"1\"");
    package
        .write(".cargo/config.toml", &from_manual(HOST))
        .write("src/main.rs", OWN)
        .write("sys/Cargo.toml", &sys)
        .write("sys/build.rs", SYS_SCRIPT)
        .write("sys/sum.c", SUM)
        .write("sys/src/lib.rs", MAIN)
        .write(
            "twice/Cargo.toml",
            &manifest("twice", "[lib]\nproc-macro = true"),
        )
        .write("twice/src/lib.rs", MACRO);
    package
}

#[test]
fn dependencies_and_own_functions_are_traced_and_edits_relink() {
    let metadata = "[package.metadata.tld]\ntrace = [\"sum_t*\", \"own_kept\"]\n\
                    [profile.lto]\ninherits = \"dev\"\nopt-level = 2\nlto = true\n";
    let package = package("linked", metadata);
    assert_eq!(package.cargo("run").succeeds().stdout, "6\n5\n");
    let own = ["> own_kept(4)", "< own_kept = 5"];
    assert_eq!(package.calls(), [&CALLS[..], &own].concat());
    assert_did_nothing(&package.cargo("build").succeeds());
    package.cargo("test").succeeds();

    let mut list = tld();
    list.arg("list").arg(package.program());
    assert_says(
        &list
            .args(["--match", "own_rust", "--via", "wrap"])
            .succeeds()
            .stdout,
        "Rust ABI",
    );

    let with_file = |arguments| {
        let mut cargo = package.cargo(arguments);
        cargo.env("TLD_CONFIG", package.path("my trace.toml"));
        cargo
    };
    package.write("my trace.toml", "trace = [\"sum_three\"]");
    with_file("run").succeeds();
    assert_eq!(package.calls(), [CALLS[0], CALLS[5]]);
    package.write("my trace.toml", "trace = [\"sum_tree\"]");
    assert_says(&with_file("build").fails(), "did you mean `sum_three`?");

    package.write("my trace.toml", "trace = [\"own_kept\"]\nvia = \"wrap\"");
    let without_dwarf = with_file("rustc -- -Cdebuginfo=0 -Cstrip=debuginfo").fails();
    assert_says(&without_dwarf, "`debug = true`");

    package.write(
        "my trace.toml",
        "trace = [\"sum_*\", \"own_*\"]\nwarn = true\nvia = \"wrap\"",
    );
    let run = with_file("run --profile lto").succeeds();
    assert_eq!(run.stdout, "6\n5\n");
    assert_eq!(package.calls(), [&CALLS[..], &own].concat());
    assert_says(&run.stderr, "`own_small`");
    assert_says(
        &run.stderr,
        "`own_rust` is not traced: it may have the Rust ABI",
    );

    package.cargo("build").env("TLD_DISABLE", "1").succeeds();
    assert!(!is_traced(&package.program()));
}

#[test]
fn a_link_with_no_configuration_says_what_is_missing() {
    let mut link = tld();
    link.args(["-m64", "main.o", "-o", "main"]);
    assert_says(&link.env_remove("CARGO_MANIFEST_DIR").fails(), "TLD_CONFIG");
    let forgot_dashes = ["--trace", "f", "-o", "main", "main.o"];
    assert_says(&tld().args(forgot_dashes).fails(), "unexpected argument");
}
