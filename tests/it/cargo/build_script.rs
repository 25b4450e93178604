//! `tld::Build`

use std::fs;
use std::process::Command;

use super::{Package, assert_did_nothing, assert_says, from_manual, is_traced};
use crate::support::Running;

pub const SUM: &str = "
__attribute__((noinline)) int sum_two(int a, int b) { return a + b; }
int sum_three(int a, int b, int c) { return sum_two(sum_two(a, b), c); }
int other(void) { return 0; }";

pub const MAIN: &str = r#"
unsafe extern "C" { pub safe fn sum_three(a: i32, b: i32, c: i32) -> i32; }
pub fn main() { println!("{}", sum_three(1, 2, 3)); }"#;

pub const CALLS: [&str; 6] = [
    "> sum_three(1, 2, 3)",
    "> sum_two(1, 2)",
    "< sum_two = 3",
    "> sum_two(3, 3)",
    "< sum_two = 6",
    "< sum_three = 6",
];

pub fn dependencies() -> String {
    from_manual("[build-dependencies]").replace("../tld", "REPOSITORY")
}

fn package(name: &'static str, script: &str) -> Package {
    let package = Package::new(name, &dependencies());
    package.write("src/sum.c", SUM).write("src/main.rs", MAIN);
    package.write("build.rs", script);
    package
}

fn script(body: &str) -> String {
    format!("fn main() -> Result<(), tld::Error> {{ {body} }}")
}

#[track_caller]
fn assert_traced(package: &Package) {
    assert_eq!(package.run(), ("6\n".into(), CALLS.map(Into::into).into()));
}

#[test]
fn a_new_package_follows_the_manual() {
    let package = package("newcomer", &from_manual("fn main()"));
    package.cargo("build").succeeds();
    assert_traced(&package);
    assert_did_nothing(&package.cargo("build").succeeds());

    package.cargo("build").env("TLD_DISABLE", "1").succeeds();
    assert!(!is_traced(&package.program()));
    assert_eq!(Command::new(package.program()).succeeds().stdout, "6\n");

    let with_gnu_ld = "rustc -- -Clinker-features=-lld -Clto=fat -Cembed-bitcode=yes";
    package.cargo(with_gnu_ld).succeeds();
    assert!(is_traced(&package.program()));
    assert_traced(&package);
}

#[test]
fn the_linux_example() {
    let package = Package::example("calculator", "cargo-linux");
    let mut run = package.cargo("run --example calculator");
    let run = run.env("TLD_OUTPUT", "trace.tld").succeeds();
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);
    let (console, calls) = (run.stdout, package.calls());
    assert_eq!(console, "\"2 3.5 + 4 *\" gives Some(22.0)\n");
    assert_eq!(calls.len(), 6, "{calls:#?}");
    assert_eq!(calls[1], "> calc_apply(\"CALC_ADD\", 2.0, 3.5)");
    assert_says(&calls[5], "\"value\":22.0");
}

#[test]
fn a_library_by_path_is_left_as_it_is_and_the_configuration_is_watched() {
    let package = package(
        "by-path",
        &script(
            r#"println!("cargo::rustc-link-search=native={}/lib", env!("CARGO_MANIFEST_DIR"));
               println!("cargo::rustc-link-lib=static=sum");
               tld::Build::new().library("lib/libsum.a").config("trace.ini").emit()"#,
        ),
    );
    let compile = |flags: &str| {
        let line = format!("mkdir -p lib && cc {flags} -c src/sum.c && ar rcs lib/libsum.a sum.o");
        let mut shell = Command::new("sh");
        shell
            .current_dir(package.path(""))
            .args(["-c", &line])
            .succeeds();
    };
    package.write("trace.ini", "[tracer]\ntrace = sum_*\n");
    compile("-O2");
    assert_says(&package.cargo("build").fails(), "`.debug(true)`");

    compile("-O2 -g");
    let said = package.cargo("build").succeeds().stderr;
    assert_says(&said, "1 called with no relocation");

    compile("-O2 -g -ffunction-sections");
    let original = fs::read(package.path("lib/libsum.a")).unwrap();
    // This linker would not lead calls within a file to the shims, were the original linked.
    let build = || package.cargo("rustc -- -Clinker-features=-lld");
    build().succeeds();
    assert_traced(&package);
    assert_eq!(fs::read(package.path("lib/libsum.a")).unwrap(), original);

    package.write("trace.ini", "[tracer]\ntrace = sum_tow\n");
    assert_says(&build().fails(), "did you mean `sum_two`?");
    package.write("trace.ini", "[tracer]\ntrace = sum_three\nshim = rust\n");
    build().succeeds();
    assert_eq!(package.run().1, [CALLS[0], CALLS[5]]);
}

#[test]
fn a_package_that_depends_on_a_traced_one_is_not_traced() {
    let library = package("traced-library", &from_manual("fn main()"));
    fs::rename(library.path("src/main.rs"), library.path("src/lib.rs")).unwrap();
    let dependency = format!(
        "[dependencies]\ntraced-library.path = {:?}",
        library.path("")
    );
    let package = Package::new("dependent", &dependency);
    package.write("src/main.rs", "fn main() { traced_library::main() }");
    assert_eq!(package.cargo("run").succeeds().stdout, "6\n");
}

#[test]
fn the_program_chooses_what_is_recorded() {
    let package = package("chooser", &from_manual("fn main()"));
    let runtime = "[dependencies]\ntrace-buffer.path = \"REPOSITORY/trace-buffer\"\n";
    package.manifest(&(dependencies() + runtime));
    package.write(
        "src/main.rs",
        &super::read("tests/programs/cargo/chooser.rs"),
    );
    package.cargo("build").succeeds();
    let (console, calls) = package.run();
    assert_eq!(console, "true false 1 0 1\n");
    let expected = ["> sum_three(4, 5, 6)", "< sum_three = 15"];
    assert_eq!(calls, [&expected[..], &CALLS].concat());

    let mut untraced = package.cargo("run");
    let console = untraced.env("TLD_DISABLE", "1").succeeds().stdout;
    assert_eq!(console, "false false 0 0 0\n");
}
