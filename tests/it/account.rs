//! What a link and `tld list` say of the calls that cannot be seen.

use std::fs;
use std::process::Command;

use crate::support::{Program, Running, Target, tld};

fn unseen() -> Program {
    let program = Program::new(Target::Linux)
        .cflags(&["-ffunction-sections"])
        .source("functions/unseen.c");
    let program = program
        .cflags(&["-g0"])
        .code("opaque.c", "int lib_opaque(int x) { return x; }");
    program.ldflags(&["-Wl,--gc-sections"])
}

fn list(program: &Program, arguments: &[&str]) -> String {
    program.tld(&["list"]).args(arguments).succeeds().stdout
}

#[track_caller]
fn assert_line(text: &str, parts: &[&str]) {
    let found = text
        .lines()
        .any(|line| parts.iter().all(|part| line.contains(part)));
    assert!(found, "no line with {parts:?} in\n{text}");
}

const GAPS: [[&str; 3]; 6] = [
    ["lib_private", "it is static", "remove `static`"],
    ["lib_helper", "inlined wherever it is called", "noinline"],
    ["lib_small", "inlined in 1 place", "noinline"],
    ["lib_constant", "it is static", "remove `static`"],
    ["lib_unused", "not in the image", "call it"],
    ["lib_opaque", "without a prototype", "-g"],
];

#[test]
fn a_link_gives_one_line_and_details_on_request() {
    let program = unseen();
    let summary = program
        .trace(&["--trace", "lib_*", "--via", "wrap"])
        .warnings;
    assert_eq!(summary.lines().count(), 1, "{summary}");
    assert_line(
        &summary,
        &[
            "tracing 2 functions",
            "2 static",
            "2 inlined",
            "1 not in the image",
            "-w",
        ],
    );
    let details = program
        .trace(&["--trace", "lib_*", "--via", "wrap", "-w"])
        .warnings;
    for [name, why, remedy] in GAPS {
        let mut warnings = details.split("warning: ");
        assert!(
            warnings.any(|text| [name, why, remedy].iter().all(|part| text.contains(part))),
            "{name}: {details}"
        );
    }
    assert_eq!(program.trace(&["--trace", "lib_whole"]).warnings, "");
    assert_line(
        &program.trace(&["--trace", "lib_whole,lib_helper"]).warnings,
        &["`lib_helper` is not traced"],
    );
}

#[test]
fn a_name_that_matches_nothing_gets_a_suggestion() {
    let error = unseen()
        .trace_command(&["--trace", "lib_wohle"], "a.elf")
        .fails();
    assert!(
        error.contains("no function `lib_wohle`") && error.contains("`lib_whole`?"),
        "{error}"
    );
}

#[test]
fn clones_and_calls_without_relocations_are_reported() {
    let code = "volatile int sink;\n\
                __attribute__((noinline)) int scale(int x, int mode) { for (int i = 0; i < x; i++) sink = mode > 2 ? sink * mode : sink / mode; return sink; }\n\
                __attribute__((noipa, visibility(\"hidden\"))) int inner(int x) { return sink = x; }\n\
                __attribute__((noipa)) int outer(int x) { return inner(x + 1); }\n\
                int main(int argc, char **argv) { int sum = outer(argc); while (sink < 999) sum += scale(argc, 4); return !sum; }";
    let program = Program::new(Target::Linux)
        .cflags(&["-O3"])
        .code("clones.c", code);
    let warnings = program
        .trace(&["--trace", "scale,inner", "--via", "wrap", "-w"])
        .warnings;
    assert_line(&warnings, &["`scale`", "clone", "scale.constprop"]);
    assert_line(
        &warnings,
        &["`inner`", "calls from `outer` have no relocation"],
    );
}

#[test]
fn the_list_shows_signatures_and_reasons() {
    let program = unseen();
    program.plain();
    let files = ["plain.elf", "unseen.o", "opaque.o"];
    let all = list(&program, &files);
    for (name, way) in [
        ("lib_whole", "shim"),
        ("lib_private", "patch"),
        ("lib_constant[constprop.0]", "patch"),
    ] {
        assert_line(&all, &["yes ", name, &format!("by a {way}")]);
    }
    let all = list(&program, &[&files[..], &["--via", "wrap"]].concat());
    for gap in GAPS {
        assert_line(&all, &gap);
    }
    assert_line(&all, &["yes ", "fbt:lib_whole", "int lib_whole(int x)"]);
    assert_line(&all, &["yes ", "int printf(const char*, ...)"]);
    let variadic = Program::new(Target::Linux).source("functions/unwinding.c");
    assert_line(
        &list(&variadic, &["unwinding.o"]),
        &[
            "entry only",
            "int deep_variadic(int count, ...)",
            "it is variadic",
        ],
    );

    Command::new("ar")
        .current_dir(program.directory())
        .args(["rc", "libunseen.a", "unseen.o"])
        .succeeds();
    for file in ["plain.elf", "unseen.o", "libunseen.a"] {
        let some = list(&program, &[file, "--match", "lib_w*"]);
        assert_eq!(some.lines().count(), 2, "{some}");
        assert_line(&some, &["yes ", "int lib_whole(int x)"]);
    }
    assert_eq!(
        list(
            &program,
            &["plain.elf", "--match", "lib_*", "--loglevel", "ERR"]
        ),
        ""
    );
}

#[test]
fn a_damaged_file_is_an_error_and_never_a_panic() {
    let program = unseen();
    let whole = fs::read(program.directory().join("unseen.o")).unwrap();
    let path = program.directory().join("bad.o");
    for (bytes, message) in [
        (&b"text"[..], "not an ELF file"),
        (&[], "not an ELF file"),
        (&whole[..900], "damaged"),
    ] {
        fs::write(&path, bytes).unwrap();
        assert!(tld().arg("list").arg(&path).fails().contains(message));
    }
    for round in 1..150 {
        let mut bytes = whole.clone();
        for step in 1..=8_usize {
            bytes[(round * 7919 + step * step * 104_729 * round) % whole.len()] =
                [0, 0xFF, 0x80, round as u8][step % 4];
        }
        fs::write(&path, bytes).unwrap();
        let outcome = tld().arg("list").arg(&path).outcome();
        assert!(outcome.code < 2, "round {round}: {outcome:?}");
    }
}

#[test]
fn a_function_with_the_rust_abi_is_left_out() {
    let code = "#[repr(C)] pub struct Pair(f32, f32);\n\
                #[unsafe(no_mangle)] pub extern \"C\" fn for_c(pair: Pair) -> f32 { pair.0 + pair.1 }\n\
                #[unsafe(no_mangle)] pub fn for_rust(pair: Pair) -> f32 { pair.0 - pair.1 }\n\
                #[inline(never)] pub fn mangled(x: u32) -> u32 { x ^ 5 }\n";
    let program = Program::new(Target::Linux).file("abi.rs", code);
    let mut rustc = Command::new("rustc");
    rustc
        .current_dir(program.directory())
        .args(["-g", "--crate-type=lib", "--emit=obj", "abi.rs"])
        .succeeds();
    let all = list(&program, &["abi.o"]);
    assert_line(&all, &["no ", "abi::mangled", "it has the Rust ABI"]);

    // DWARF alone does not tell the first two apart.
    assert_line(&all, &["no ", "for_c", "may have the Rust ABI"]);
    assert_line(&all, &["no ", "for_rust", "may have the Rust ABI"]);
}

#[test]
fn rust_wrappers_of_a_scalar_are_passed_as_that_or_refused() {
    let code = r#"#![no_std]
        use core::{num::NonZeroU64, ptr::NonNull};
        #[unsafe(no_mangle)] pub extern "C" fn two_words(_: Option<*const u8>) {}
        #[unsafe(no_mangle)]
        pub extern "C" fn niches(a: Option<&u8>, b: Option<extern "C" fn()>, c: NonNull<u8>, d: Option<NonZeroU64>) -> Option<NonZeroU64> {
            d.filter(|_| a.is_none() && b.is_none() && c.addr().get() == 16)
        }"#;
    let main = "unsigned long long niches(void *, void *, void *, unsigned long long);\n\
                int main(void) { return niches(0, 0, (void *)16, 5ULL << 32) >> 32; }";
    let program = Program::new(Target::Linux).file("ffi.rs", code);
    let program = program
        .code("main.c", main)
        .ldflags(&["ffi.o", "-Wl,--gc-sections"]);
    Command::new("rustc")
        .current_dir(program.directory())
        .args(["-gO", "--crate-type=lib", "--emit=obj", "ffi.rs"])
        .succeeds();
    let all = list(&program, &["ffi.o"]);
    assert_line(&all, &["no ", "fbt:two_words", "more than scalars"]);
    let run = program.trace(&["--trace", "niches"]).run();
    assert_eq!(run.code, 5);
    let expected = [
        r#"> niches("0x0", "0x0", "0x10", 21474836480)"#,
        "< niches = 21474836480",
    ];
    assert_eq!(run.calls(), expected);
}

#[test]
fn what_compilers_pass_differently_is_refused() {
    let code = "struct open_ended { int count; char rest[]; };\n\
                struct padded { float real; int : 32; };\n\
                int flexible(struct open_ended value) { return value.count; }\n\
                float unnamed(struct padded value) { return value.real; }\n\
                __attribute__((ms_abi)) int foreign(int x) { return x; }\n\
                int usual(int pcs, int naked) { return pcs + naked; }";
    for compiler in ["gcc", "clang"] {
        let program = Program::new(Target::Linux)
            .compiler(compiler)
            .code("odd.c", code);
        let all = list(&program, &["odd.o"]);
        assert_line(&all, &["no ", "flexible", "a flexible array"]);
        assert_line(&all, &["no ", "unnamed", "unnamed members"]);
        assert_line(&all, &["no ", "foreign", "calling convention"]);
        assert_line(&all, &["yes ", "usual"]);
    }
}

#[test]
fn an_argument_that_clang_does_not_pass_is_reported() {
    for (compiler, attribute, is_passed) in [
        ("clang", "noinline", false),
        ("clang", "weak", true),
        ("gcc", "noinline, noclone", true),
    ] {
        let code = format!(
            "volatile int sink;\n__attribute__(({attribute})) int second(int a, int b) {{ return sink = b; }}\n\
             int main(void) {{ return second(12345, sink); }}"
        );
        let program = Program::new(Target::Linux).compiler(compiler);
        let image = program
            .code("dead.c", &code)
            .trace(&["--trace", "second", "-w"]);
        if is_passed {
            assert_eq!(image.warnings, "", "{compiler} {attribute}");
            assert_eq!(image.run().calls()[0], "> second(12345, 0)");
        } else {
            assert_line(&image.warnings, &["`second`", "never reads argument 1"]);
            assert!(!image.warnings.contains("argument 2"), "{}", image.warnings);
        }
    }
}

#[test]
fn flags_that_change_the_calling_convention_are_refused() {
    let code = "struct small { short a; };\nstruct small aggregate(void) { return (struct small){1}; }\n\
                int scalar(void) { return 2; }";
    for (flag, scalar) in [
        ("-fpcc-struct-return", "yes "),
        ("-fcall-saved-r10", "no "),
        ("-mabi=ms", "no "),
    ] {
        let program = Program::new(Target::Linux).cflags(&[flag]);
        let all = list(&program.code("odd.c", code), &["odd.o"]);
        assert_line(
            &all,
            &["no ", "aggregate", "a calling convention of its own"],
        );
        assert_line(&all, &[scalar, "scalar"]);
    }
}
