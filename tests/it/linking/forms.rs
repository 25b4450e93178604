//! Forms that a build gives its commands and objects, and what it reads afterwards.

use std::fs;
use std::process::Command;

use super::{CALLS, program, script};
use crate::support::{Program, Running, Target, calls, events};

#[test]
fn launchers_may_come_before_the_compiler() {
    let program = program(Target::Linux);
    let folder = program.directory();
    script(
        &folder.join("my cache"),
        "echo \"$1\" >>launched; exec \"$@\"",
    );
    for launcher in [
        &["./my cache"][..],
        &["nice", "-n", "1", "env", "A=b", "./my cache"],
    ] {
        let mut command = program.tld(&["--trace", "add", "--"]);
        command.args(launcher).arg("gcc");
        command.args(program.link_arguments("app")).succeeds();
        assert_eq!(program.calls_of("app"), CALLS);
        assert!(
            fs::read_to_string(folder.join("launched"))
                .unwrap()
                .starts_with("gcc\n")
        );
        fs::remove_file(folder.join("launched")).unwrap();
    }
    // An output may be named like a compiler.
    let mut command = program.tld(&["--trace", "add", "--", "main.o", "add.o", "-o", "cc"]);
    command.succeeds();
    assert_eq!(program.calls_of("cc"), CALLS);
}

#[test]
fn the_linkers_map_names_the_programs_own_files() {
    let both = "__attribute__((noipa)) int add(int a, int b) { return a + b; } int twice(int a) { return add(a, a); }";
    let program = Program::new(Target::Linux).cflags(&["-ffunction-sections"]);
    let program = program.file("both.c", both);
    let program = program.file(
        "main.c",
        "int twice(int); int main(void) { return twice(0); }",
    );
    program.compile("both.c".as_ref());
    let folder = program.directory();
    let mut archive = Command::new("ar");
    archive
        .args(["rc", "libboth.a", "both.o"])
        .current_dir(folder)
        .succeeds();
    fs::create_dir(folder.join("maps")).unwrap();
    fs::create_dir(folder.join("scratch")).unwrap();
    for (flags, map) in [
        ("-Wl,-Map=app.map,--cref", "app.map"),
        ("-Wl,-Map,maps", "maps/app.map"),
        ("-fuse-ld=lld -Wl,--Map=lld.map", "lld.map"),
        ("-Wl,-M", ""),
    ] {
        let mut command =
            program.tld(&["--trace", "add", "--", "main.c", "libboth.a", "-o", "app"]);
        command
            .args(flags.split(' '))
            .env("TMPDIR", folder.join("scratch"));
        let printed = command.succeeds().stdout;
        let text = fs::read_to_string(folder.join(map)).unwrap_or(printed);
        assert!(!text.contains("scratch"), "{flags}");
        for name in [" libboth.a(both.o)", " main.o", " tld/wrapper.o"] {
            assert!(text.contains(name), "{flags}: no{name}");
        }
    }
}

#[test]
fn calls_in_an_object_with_compact_relocations_are_redirected() {
    let code = r#"#![no_std]
        #[unsafe(no_mangle)] #[inline(never)]
        pub extern "C" fn add(a: i32, b: i32) -> i32 { core::hint::black_box(a).wrapping_add(b) }
        #[unsafe(no_mangle)] pub extern "C" fn main() -> i32 { add(core::hint::black_box(1), core::hint::black_box(2)).wrapping_sub(3) }
        #[unsafe(no_mangle)] pub static POINTER: extern "C" fn(i32, i32) -> i32 = add;"#;
    let program = Program::new(Target::Linux).file("both.rs", code);
    let rustc = |arguments: &str| {
        let mut command = Command::new("rustc");
        command
            .current_dir(program.directory())
            .args(arguments.split(' '));
        command.succeeds().stdout
    };
    rustc(
        "--edition=2024 --crate-type=lib --emit=obj -O -g -Cpanic=abort -Cllvm-args=--crel both.rs",
    );
    let object = fs::read(program.directory().join("both.o")).unwrap();
    assert!(object.windows(10).any(|name| name == b".crel.text"));
    // Only a recent lld reads them, such as Rust's own.
    let lld = format!("-B{}/../bin/gcc-ld", rustc("--print=target-libdir").trim());
    let mut command = program.tld(&["-W", "shims", "--trace", "add", "--", "-fuse-ld=lld", &lld]);
    command.args(["both.o", "-o", "app"]).succeeds();
    assert_eq!(program.calls_of("app"), CALLS);
    let mut code = Command::new("objdump");
    code.args(["--disassemble=main", "app"])
        .current_dir(program.directory());
    assert!(!code.succeeds().stdout.contains("<add>"));
}

#[test]
fn a_library_and_its_program_keep_their_own_shims() {
    let library = Program::new(Target::Linux).cflags(&["-fPIC"]);
    let library = library.code("add.c", "int add(int a, int b) { return 10 * a + b; }");
    let library = library.code(
        "api.c",
        "int add(int, int); int api(void) { return add(4, 2); }",
    );
    let library = library.file("exports", "{ global: *; local: add; };");
    let library = library.ldflags(&["-shared", "-Wl,--version-script=exports"]);
    let library = library.trace(&["--trace", "add"]);
    let main = "int add(int, int), api(void); int main(void) { return add(1, 2) + api(); }";
    let program = Program::new(Target::Linux)
        .code("main.c", main)
        .code("add.c", super::ADD);
    let program = program.ldflags(&[library.path.to_str().unwrap()]);
    let run = program.trace(&["--trace", "add"]).run();
    assert_eq!(
        (run.code, run.calls()),
        (45, CALLS.map(String::from).into())
    );
    let other = run.stderr.split('`').nth(1).unwrap();
    assert_eq!(
        calls(&events(other.as_ref())),
        ["> add(4, 2)", "< add = 42"]
    );
}
