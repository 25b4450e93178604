//! Calls and pointers within one object, which `--wrap` alone gets wrong.

use std::fs;
use std::process::Command;

use crate::support::{LINKERS, Program, Running, Target, calls, events};

const LEAF_CALLS: [&str; 4] = ["> leaf(1)", "< leaf = 2", "> leaf(2)", "< leaf = 3"];

fn sectioned(target: Target) -> Program {
    Program::new(target).cflags(&["-ffunction-sections"])
}

/// `same_file.o` and `same_file_other.o`, which are not yet part of the link.
fn loose_objects() -> Program {
    let program = sectioned(Target::Linux);
    for name in ["same_file.c", "same_file_other.c"] {
        program.compile(&crate::support::repository("tests/programs/functions").join(name));
    }
    program
}

fn run_in(program: &Program, words: &str) {
    let mut words = words.split(' ');
    Command::new(words.next().unwrap())
        .args(words)
        .current_dir(program.directory())
        .succeeds();
}

#[track_caller]
fn assert_leaf_is_traced(program: &Program) {
    let image = program.trace(&["--trace", "leaf"]);
    let run = image.run();
    assert_eq!(
        (run.console.as_str(), image.warnings.as_str()),
        ("30 1\n", "")
    );
    assert_eq!(run.calls(), LEAF_CALLS);
}

#[test]
fn registers_and_pointers_are_kept_on_every_linker() {
    for linker in LINKERS {
        for flags in [["-pie", "-Wl,--gc-sections"], ["-no-pie", "-Wl,-z,now"]] {
            let program = loose_objects()
                .ldflags(&["same_file.o", "same_file_other.o", linker])
                .ldflags(&flags);
            let before = fs::read(program.directory().join("same_file.o")).unwrap();
            assert_leaf_is_traced(&program);
            assert!(before == fs::read(program.directory().join("same_file.o")).unwrap());
        }
    }
}

#[test]
fn archives_and_partial_links_are_redirected() {
    let variants: [(&str, &[&str]); 7] = [
        (
            "ar rcS libapp.a same_file.o same_file_other.o",
            &["libapp.a", "-fuse-ld=lld"],
        ),
        (
            "ar rcs libapp.a same_file.o same_file_other.o",
            &["libapp.a", "-fuse-ld=lld"],
        ),
        (
            "ar rcs libapp.a same_file.o same_file_other.o",
            &["-L.", "-lapp", "-fuse-ld=gold"],
        ),
        (
            "ar rcs libapp.a same_file.o same_file_other.o",
            &["-L.", "-l:libapp.a", "-fuse-ld=mold"],
        ),
        (
            "ar rcs libapp.a same_file.o same_file_other.o",
            &["-Wl,--whole-archive,libapp.a,--no-whole-archive"],
        ),
        (
            "ar rcsT libapp.a same_file.o same_file_other.o",
            &["libapp.a"],
        ),
        ("ld -r -o both.o same_file.o same_file_other.o", &["both.o"]),
    ];
    for (packing, flags) in variants {
        let program = loose_objects().ldflags(flags);
        run_in(&program, packing);
        assert_leaf_is_traced(&program);
    }
}

#[test]
fn an_object_is_redirected_however_it_is_named() {
    let variants: [&[&str]; 6] = [
        &["sub/../same_file.o", "same_file_other.o", "-fuse-ld=mold"],
        &["-Wl,--gc-sections,@objects"],
        &["-Xlinker", "same_file.o", "-Xlinker", "same_file_other.o"],
        &["inputs.ld", "-Wl,--gc-sections"],
        &["-Wl,--start-group,libapp.a,--end-group"],
        &["-Wl,-Map", "app.map", "same_file.o", "same_file_other.o"],
    ];
    for flags in variants {
        let program = loose_objects()
            .file("objects", "same_file.o\nsame_file_other.o\n")
            .file("inputs.ld", "INPUT(same_file.o same_file_other.o)")
            .ldflags(flags);
        run_in(&program, "ar rcs libapp.a same_file.o same_file_other.o");
        run_in(&program, "mkdir sub");
        assert_leaf_is_traced(&program);
    }
}

#[test]
fn a_copy_may_lie_in_a_folder_with_a_comma() {
    let program = loose_objects().ldflags(&["-Wl,--whole-archive,libapp.a,--no-whole-archive"]);
    run_in(&program, "ar rcs libapp.a same_file.o same_file_other.o");
    run_in(&program, "mkdir a,b");
    let mut link = program.trace_command(&["--trace", "leaf"], "app");
    link.env("TMPDIR", program.directory().join("a,b"))
        .succeeds();
    assert_eq!(program.calls_of("app"), LEAF_CALLS);
}

#[test]
fn the_linkers_list_of_inputs_names_no_copy() {
    for linker in ["-fuse-ld=bfd", "-fuse-ld=lld"] {
        let flags = [
            "same_file.o",
            "same_file_other.o",
            "-Wl,--dependency-file=app.d",
            linker,
        ];
        let program = loose_objects().ldflags(&flags);
        let list = || fs::read_to_string(program.directory().join("app.d")).unwrap();
        program.plain();
        let plain = list().replace("plain.elf", "app");
        program
            .trace_command(&["--trace", "leaf"], "app")
            .succeeds();
        assert_eq!(list(), plain, "{linker}");
    }
}

#[test]
fn an_object_that_cannot_be_replaced_is_reported() {
    for linker in ["-fuse-ld=bfd", "-fuse-ld=lld"] {
        let code = "int getpid(void);\n__attribute__((noinline)) int middle(void) { return getpid(); }\n\
                    __attribute__((constructor)) void top(void) { middle(); }";
        let program = loose_objects()
            .file("calls.c", code)
            .file("outer.ld", "INPUT(inner.ld)")
            .file("inner.ld", "INPUT(same_file.o same_file_other.o calls.o)")
            .ldflags(&["outer.ld", "-Wl,--gc-sections", linker]);
        program.compile("calls.c".as_ref());
        let flags = ["--trace", "middle", "-w"];
        let link = program.trace_command(&flags, "app").succeeds();
        assert!(link.stderr.contains("calls.o` by itself"), "{link:?}");
        assert_eq!(link.stdout, "");
        let refusal = program.trace_command(&["--trace", "leaf"], "app").fails();
        assert!(refusal.contains("cannot trace `leaf`"), "{refusal}");
        assert!(!program.directory().join("app").exists());
    }
}

#[test]
fn tables_tail_calls_aliases_and_recursion_on_every_target() {
    let linux = LINKERS.map(|linker| (Target::Linux, [linker, "-fPIE"]));
    let boards = Target::BOARDS.map(|board| (board, ["-Wl,--gc-sections", "-O2"]));
    for (target, [ldflag, cflag]) in linux
        .into_iter()
        .chain(boards)
        .chain([(Target::Mps2, ["-O2", "-mlong-calls"])])
    {
        let program = sectioned(target).cflags(&[cflag]);
        let program = program
            .source("functions/table.c")
            .source("functions/table_other.c")
            .ldflags(&[ldflag]);
        let run = program.trace(&["--trace", "twice,negate,descend"]).run();
        assert_eq!(run.console, "-4 2 1 1\n", "{target} {ldflag} {cflag}");
        let expected = [
            "> twice(1)",
            "< twice = 2",
            "> negate(2)",
            "< negate = -2",
            "> negate(4)",
            "< negate = -4",
            "> descend(1)",
            "> descend(0)",
            "< descend",
            "< descend",
            "> twice(7)",
            "< twice = 14",
        ];
        assert_eq!(run.calls(), expected, "{target} {ldflag} {cflag}");
    }
}

#[test]
fn each_traced_alias_keeps_its_name_and_all_keep_one_address() {
    let program = sectioned(Target::Linux)
        .source("functions/table.c")
        .source("functions/table_other.c");
    let run = program.trace(&["--trace", "twice,double_it"]).run();
    assert_eq!(run.console, "-4 2 1 1\n");
    assert_eq!(run.calls()[2..], ["> double_it(7)", "< double_it = 14"]);
}

#[test]
fn only_callers_that_need_a_thunk_pay_for_one() {
    let program = loose_objects().ldflags(&["same_file.o", "same_file_other.o"]);
    program.trace(&["--trace", "leaf,is_leaf,main", "-W", "kept"]);
    let thunks = fs::read_to_string(program.directory().join("kept.s")).unwrap();
    let labels: Vec<_> = thunks.lines().filter(|line| line.ends_with(':')).collect();
    assert_eq!(labels, ["__tld_near_leaf:"]);
}

#[test]
#[ignore = "needs AVX2"]
fn avx_registers_and_large_arguments_pass_through_a_thunk() {
    let program = sectioned(Target::Linux)
        .cflags(&["-mavx2"])
        .source("functions/vectors.c");
    let run = program.trace(&["--trace", "ends"]).run();
    assert_eq!(run.console, "7 14 21 28\n");
    assert_eq!(run.calls()[1], "< ends = 7");
}

#[test]
fn a_direct_linker_and_a_script_that_names_an_object() {
    let target = Target::Mps2;
    let script = fs::read_to_string(target.directory().join("link.ld")).unwrap();
    let script = script.replace("KEEP(*(.vectors))", "INCLUDE vectors.ld");
    let program = sectioned(target)
        .own_startup()
        .source("functions/firmware.c");
    fs::create_dir(program.directory().join("scripts")).unwrap();
    let program = program.file("scripts/own.ld", &script).file(
        "scripts/vectors.ld",
        "KEEP(firmw*.o(.vectors)) /* INCLUDE own.ld */",
    );
    let library = Command::new(target.compiler())
        .args(target.cflags())
        .arg("-print-file-name=libc.a")
        .succeeds();
    for linker in ["arm-none-eabi-ld", "ld.lld"] {
        program
            .tld(&[
                "--board",
                target.name(),
                "--trace",
                "count",
                "-l",
                linker,
                "--",
            ])
            .args([
                "-Lscripts",
                "-T",
                "own.ld",
                "-o",
                "direct.elf",
                "firmware.o",
                library.stdout.trim(),
            ])
            .succeeds();
        let run = program
            .tld(&["run", "direct.elf", "-o", "t.tld", "--timeout", "60"])
            .outcome();
        assert_eq!(run.code, 45, "{linker}: {run:?}");
        let calls = calls(&events(&program.directory().join("t.tld")));
        assert_eq!(
            calls,
            ["> count(1)", "< count = 1", "> count(1)", "< count = 2"],
            "{linker}"
        );
    }
}

#[test]
fn the_heap_set_sees_calls_inside_the_c_library() {
    let code = "#include <stdlib.h>\n#include <string.h>\nchar *volatile text = \"abc\";\n\
                int main(void) { text = strdup(text); text = realloc(text, 900); free(text); return 0; }";
    let ini = "[tracer]\ntraces = libc-heap-all\nfunctions = libc-heap\ninclude = libc-heap.ini\n";
    for (target, expected) in [
        (Target::Mps2, "> _malloc_r("),
        (Target::Riscv, "> malloc(4)"),
    ] {
        let image = Program::new(target)
            .code("heap.c", code)
            .file("t.ini", ini)
            .trace(&["-C", "t.ini", "-w"]);
        assert!(!image.warnings.contains("by itself"), "{}", image.warnings);
        let calls = image.run().calls();
        assert!(
            calls
                .iter()
                .any(|call| call.starts_with(expected) && call.ends_with("4)")),
            "{calls:#?}"
        );
    }
}

#[test]
fn a_thunk_can_be_unwound() {
    for target in [Target::Linux, Target::Mps2] {
        let program = sectioned(target)
            .cflags(&["-funwind-tables"])
            .source("functions/backtrace.c");
        let run = program.trace(&["--trace", "look_back", "-W", "kept"]).run();
        assert!(program.directory().join("kept.s").exists());
        assert_eq!(
            (run.console.as_str(), run.calls().len()),
            ("27 1\n", 2),
            "{target}"
        );
    }
}

#[test]
fn names_and_code_that_the_linker_shares_keep_their_signatures() {
    let library = "void nothing(void) {}\ndouble same(double x) { return x; }\nint seven(int x) { return x * 7; }";
    let main = "void nothing(void); double same(double); int seven(int), other(int);\n\
                int (*volatile pointer)(int) = other;\n\
                int main(void) { nothing(); return (int)same(2.5) + other(3) + (pointer != seven); }";
    for (compiler, flag, linker) in [
        ("gcc", "-O2", "-fuse-ld=gold"),
        ("gcc", "-O2", "-fuse-ld=mold"),
        ("gcc", "-O2", "-fuse-ld=lld"),
        ("clang", "-flto", "-fuse-ld=lld"),
    ] {
        let program = sectioned(Target::Linux)
            .compiler(compiler)
            .code("main.c", main);
        let program = program.cflags(&[flag]).code("library.c", library);
        let program = program.ldflags(&[flag, linker, "-Wl,--icf=all,--defsym=other=seven"]);
        let run = program.trace(&["--trace", "same,seven"]).run();
        assert_eq!(run.code, 23, "{compiler} {linker}");
        assert_eq!(
            run.calls(),
            ["> same(2.5)", "< same = 2.5", "> seven(3)", "< seven = 21"],
            "{compiler} {linker}"
        );
    }
}
