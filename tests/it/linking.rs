//! The linker wrapper, and the runtime that it builds.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::support::{Program, Running, Target, calls, events, repository, tld};

const MAIN: &str = "int add(int, int);\nint main(void) { return add(1, 2) - 3; }\n";
const ADD: &str = "int add(int a, int b) { return a + b; }\n";
const CALLS: [&str; 2] = ["> add(1, 2)", "< add = 3"];

fn program(target: Target) -> Program {
    Program::new(target).code("main.c", MAIN).code("add.c", ADD)
}

fn tld_in(program: &Program, arguments: &[&str]) -> Command {
    let mut command = tld();
    command.current_dir(program.directory()).args(arguments);
    command
}

fn calls_of(program: &Program, image: &str) -> Vec<String> {
    tld_in(
        program,
        &["run", image, "-o", "saved.tld", "--timeout", "60"],
    )
    .succeeds();
    calls(&events(&program.directory().join("saved.tld")))
}

fn script(path: &Path, text: &str) {
    // A shell writes it, so that no forked thread of ours holds it open when it is run.
    Command::new("sh")
        .args(["-c", "printf '#!/bin/sh\\n%s\\n' \"$1\" >\"$0\""])
        .arg(path)
        .arg(text)
        .succeeds();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn arguments_reach_the_linker_as_they_were_given() {
    let program = program(Target::Linux)
        .file("more flags", "-Wl,-z,now '-L/no such'")
        .file("inputs", "'my main.o' -lm add.o");
    fs::rename(
        program.directory().join("main.o"),
        program.directory().join("my main.o"),
    )
    .unwrap();
    script(
        &program.directory().join("spy"),
        "printf '%s\\n' \"$@\" >seen; exec cc \"$@\"",
    );
    tld_in(
        &program,
        &[
            "--trace",
            "add",
            "-l",
            "./spy",
            "--",
            "@more flags",
            "-o",
            "my app",
            "@inputs",
        ],
    )
    .succeeds();
    assert_eq!(calls_of(&program, "./my app"), CALLS);
    let seen = fs::read_to_string(program.directory().join("seen")).unwrap();
    assert!(seen.starts_with("@more flags\n-o\nmy app\n@"), "{seen}");
}

#[test]
fn sources_on_the_link_line_are_compiled_once_and_traced() {
    let program = program(Target::Linux);
    let program = program.file("add.txt", ADD);
    for sources in [
        "main.c add.c",
        "-x c main.c add.txt",
        "-xc add.txt -xnone main.o",
    ] {
        let mut link = tld_in(&program, &["--trace", "add", "--", "-g"]);
        link.args(sources.split(' ')).succeeds();
        assert_eq!(calls_of(&program, "./a.out"), CALLS, "{sources}");
    }
}

#[test]
fn a_failed_link_leaves_no_output_and_no_temporary_files() {
    let program = program(Target::Linux);
    let temporary = tempfile::tempdir().unwrap();
    // This one fails only in the traced link, after it has begun to write.
    script(
        &program.directory().join("late"),
        "case \"$*\" in *--wrap*) echo half >app; exit 7;; esac; exec cc \"$@\"",
    );
    let link = |arguments: &[&str]| {
        tld_in(&program, arguments)
            .env("TMPDIR", temporary.path())
            .outcome()
    };

    assert_eq!(
        link(&[
            "--trace", "add", "-l", "./late", "--", "-o", "app", "main.o", "add.o"
        ])
        .code,
        7
    );
    let unresolved = link(&["--trace", "add", "--", "-o", "app", "main.o"]);
    assert!(
        unresolved.code == 1 && unresolved.stderr.contains("undefined reference to `add'"),
        "{unresolved:?}"
    );
    let misspelt = link(&["--trace", "adb", "--", "-o", "app", "main.o", "add.o"]);
    assert!(
        misspelt.code == 1 && misspelt.stderr.contains("did you mean `add`?"),
        "{misspelt:?}"
    );
    assert!(!program.directory().join("app").exists());
    assert_eq!(fs::read_dir(temporary.path()).unwrap().count(), 0);
}

#[test]
fn the_same_inputs_give_the_same_bytes() {
    for target in Target::ALL {
        let program = program(target);
        let link = |flags: &[&str], files: &[&str]| {
            program
                .trace_command(&[&["--trace", "add"], flags].concat(), "app")
                .succeeds();
            files
                .iter()
                .map(|name| fs::read(program.directory().join(name)).unwrap())
                .collect::<Vec<_>>()
        };
        for (flags, files) in [
            (&[][..], &["app"][..]),
            (&["-W", "kept"], &["app", "kept.c"]),
        ] {
            assert!(
                link(flags, files) == link(flags, files),
                "{target} {flags:?}"
            );
        }
    }
}

#[test]
fn the_shim_compiles_without_a_warning() {
    const WIDE: &str = "struct s { char c[5]; }; struct s wide(struct s a, const char *b, long long c, float d) { return a; }";
    for target in Target::ALL {
        for more in [
            &[][..],
            &["--optimize", "size", "--strings", "9", "--trigger", "add"],
        ] {
            let strict = [
                "-f",
                "-std=c11 -pedantic -Wall -Wextra -Wshadow -Wmissing-prototypes -Werror",
                "--trace",
                "add,wide",
            ];
            let program = program(target)
                .code("wide.c", WIDE)
                .ldflags(&["-Wl,-u,wide"]);
            assert_eq!(
                program.trace(&[&strict[..], more].concat()).run().calls(),
                CALLS
            );
        }
    }
}

#[test]
fn the_runtime_exports_only_its_own_symbols_and_needs_none() {
    let cpus: [(Target, &[&str]); 8] = [
        (Target::Linux, &[]),
        (Target::Leon3, &[]),
        (Target::Leon3, &["-mcpu=v8", "-msoft-float"]),
        (Target::Mps2, &[]),
        (Target::Mps2, &["-mcpu=cortex-m0"]),
        (
            Target::Mps2,
            &["-mcpu=cortex-m7", "-mfloat-abi=hard", "-mfpu=fpv5-d16"],
        ),
        (Target::Riscv, &[]),
        (Target::Riscv, &["-march=rv32imafc", "-mabi=ilp32f"]),
    ];
    for (target, cpu) in cpus {
        // With no library at all, anything that the runtime needed would be undefined.
        let program = Program::new(target)
            .own_startup()
            .cflags(cpu)
            .code("main.c", MAIN)
            .code("add.c", ADD);
        let program = match target {
            Target::Linux => program,
            _ => program.ldflags(cpu).ldflags(&[
                "-nostdlib",
                "-static",
                "-Wl,-e,main,--no-gc-sections",
                "-T",
                "link.ld",
            ]),
        };
        let program = program.file(
            "link.ld",
            "SECTIONS { .text : { *(.text) *(.rodata) } .bss : { *(.bss) } }",
        );
        let mut link = tld_in(
            &program,
            &["--trace", "add", "--board", target.name(), "--"],
        );
        link.args(program.link_arguments("traced")).succeeds();

        let globals = |path: &Path| {
            let listing = target
                .tool("nm")
                .args(["-g", "--format=just-symbols"])
                .arg(path)
                .succeeds()
                .stdout;
            listing.lines().map(str::to_owned).collect::<Vec<_>>()
        };
        let (traced, plain) = (
            program.directory().join("traced"),
            globals(&program.plain().path),
        );
        let is_ours = |name: &String| {
            name.starts_with("__tld_") || name == "__wrap_add" || name.contains("environ")
        };
        let foreign: Vec<_> = globals(&traced)
            .into_iter()
            .filter(|name| !plain.contains(name) && !is_ours(name))
            .collect();
        assert_eq!(foreign, [""; 0], "{target} {cpu:?}");

        let code = target
            .tool("objdump")
            .args(["-d", "--no-show-raw-insn"])
            .arg(&traced)
            .succeeds()
            .stdout;
        let uses_float = |line: &&str| {
            let instruction = line.split('\t').nth(1).unwrap_or_default();
            target != Target::Linux
                && (instruction.contains("%f") && !instruction.contains("%fp")
                    || ["vl", "vst", "vmov", "vpush", "fl", "fs", "fmv"]
                        .iter()
                        .any(|start| instruction.starts_with(start))
                        && !instruction.starts_with("flush"))
        };
        assert_eq!(code.lines().find(uses_float), None, "{target} {cpu:?}");
    }
}

#[test]
fn it_links_beside_another_rust_library() {
    const LIBRARY: &str = "#![no_std]
        #[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
        #[unsafe(no_mangle)] extern \"C\" fn divide(a: u64, b: u64) -> u64 { a / b }";
    const CALLER: &str =
        "unsigned long long divide(unsigned long long, unsigned long long); int add(int, int);
        int main(void) { return add(1, divide(10, 5)) - 3; }";
    for (target, triple) in [
        (Target::Linux, "x86_64-unknown-linux-gnu"),
        (Target::Mps2, "thumbv7m-none-eabi"),
    ] {
        let program = Program::new(target)
            .code("main.c", CALLER)
            .code("add.c", ADD)
            .file("other.rs", LIBRARY);
        let mut rustc = Command::new("rustc");
        rustc.current_dir(program.directory()).args([
            "--crate-type=staticlib",
            "-O",
            "-Clto",
            "-Cpanic=abort",
            "other.rs",
        ]);
        rustc.args(["--target", triple]).succeeds();
        let program = program.ldflags(&["libother.a", "-Wl,--gc-sections"]);
        assert_eq!(program.trace(&["--trace", "add"]).run().calls(), CALLS);
    }
}

#[test]
fn parallel_links_build_the_runtime_once_and_later_ones_need_no_rustc() {
    let program = program(Target::Linux);
    let (cache, spy) = (
        program.directory().join("cache"),
        program.directory().join("spy"),
    );
    script(
        &spy,
        "case \"$*\" in *staticlib*) echo built >>builds;; esac; exec rustc \"$@\"",
    );
    let link = |output: &str, rustc: &Path| {
        let mut command = program.trace_command(&["--trace", "add"], output);
        command
            .env("TLD_CACHE_DIR", &cache)
            .env("RUSTC", rustc)
            .spawn()
            .unwrap()
    };
    for mut child in ["a", "b", "c", "d"].map(|output| link(output, &spy)) {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(
        fs::read_to_string(program.directory().join("builds")).unwrap(),
        "built\n"
    );
    assert!(
        link("e", Path::new("no-such-rustc"))
            .wait()
            .unwrap()
            .success()
    );
    assert_eq!(calls_of(&program, "./e"), CALLS);
}

#[test]
fn a_missing_core_or_rustc_is_named_with_its_remedy() {
    let program = program(Target::Mps2);
    let bare = program.directory().join("bare");
    script(
        &bare,
        "case \"$1\" in --print=sysroot) echo /nowhere;; *) exec rustc \"$@\";; esac",
    );
    let error = |rustc: &Path| {
        let mut link = program.trace_command(&["--trace", "add"], "app");
        link.env("TLD_CACHE_DIR", program.directory().join("cache"))
            .env("RUSTC", rustc)
            .fails()
    };
    assert!(
        error(&bare)
            .contains("`rustup component add rust-src`, or `rustup target add thumbv7m-none-eabi`")
    );
    assert!(error(Path::new("no-such-rustc")).contains("install Rust"));
}

#[test]
fn a_script_that_refuses_unknown_sections_sees_no_schema() {
    let script = fs::read_to_string(Target::Mps2.directory().join("link.ld")).unwrap();
    let refusal = "ASSERT(SIZEOF(.rest) == 0, \"unknown\")";
    let script = format!("{script}\nSECTIONS {{ .rest : {{ *(.tld.*) }} }} {refusal}");
    let startup = Target::Mps2.startup();
    let startup: Vec<_> = startup.iter().map(|path| path.to_str().unwrap()).collect();
    let program = program(Target::Mps2).own_startup().file("link.ld", &script);
    let program = program
        .ldflags(&["-nostartfiles", "-T", "link.ld"])
        .ldflags(&startup);
    assert_eq!(program.trace(&["--trace", "add"]).run().calls(), CALLS);
}

#[test]
fn a_link_that_forbids_orphan_sections_gets_none() {
    let script = fs::read_to_string(Target::Mps2.directory().join("link.ld")).unwrap();
    let rest = "*(.debug* .comment .ARM.attributes .glue* .v* .iplt .rel.iplt .igot.plt)";
    let script = format!("{script}\nSECTIONS {{ /DISCARD/ : {{ {rest} }} }}");
    let startup = Target::Mps2.startup();
    let startup: Vec<_> = startup.iter().map(|path| path.to_str().unwrap()).collect();
    let program = program(Target::Mps2).own_startup().file("link.ld", &script);
    let program = program
        .ldflags(&[
            "-nostartfiles",
            "-T",
            "link.ld",
            "-Wl,--orphan-handling=error",
        ])
        .ldflags(&startup);
    assert_eq!(program.trace(&["--trace", "add"]).run().calls(), CALLS);
}

#[test]
fn commands_that_make_no_program_are_passed_on() {
    let program = program(Target::Linux);
    for arguments in [
        "-- -g -c add.c -o again.o",
        "-- -r again.o -o part.o",
        "-l ld -- -r part.o main.o -o both.o",
        "-- both.o -Wl,-o,app",
    ] {
        let mut command = tld_in(&program, &["--trace", "add"]);
        assert_eq!(command.args(arguments.split(' ')).succeeds().stderr, "");
    }
    assert_eq!(calls_of(&program, "./app"), CALLS);
}

#[test]
fn firmware_in_which_nothing_can_be_traced_still_runs() {
    let program = Program::new(Target::Mps2).cflags(&["-flto"]);
    let program = program.code("main.c", MAIN).code("add.c", ADD);
    let image = program
        .ldflags(&["-O2", "-flto", "-Wl,--gc-sections"])
        .trace(&["--trace", "add"]);
    assert!(image.warnings.contains("LTO"), "{}", image.warnings);
    let run = image.run();
    assert_eq!((run.code, run.calls().len()), (0, 0), "{run:?}");
}

#[test]
fn shims_get_the_float_abi_that_lld_leaves_out_of_an_image() {
    let board = fs::read_to_string(Target::Mps2.directory().join("board.toml")).unwrap();
    let vectors = ".section .vectors, \"a\"\n.word __stack_top, Reset_Handler\n";
    let program = Program::new(Target::Mps2)
        .file("m4.toml", &board.replace("an385", "an386"))
        .file("vectors.s", vectors);
    let source = repository("tests/programs/functions/hard_float.c");
    for (source, flags) in [
        (Path::new("vectors.s"), "-o vectors.o"),
        (&source, "-o main.o"),
        (&source, "-o scale.o -DCALLEE"),
    ] {
        Command::new("clang")
            .current_dir(program.directory())
            .args("--target=thumbv7em-none-eabihf -mcpu=cortex-m4 -O2 -g -c".split(' '))
            .arg(source)
            .args(flags.split(' '))
            .succeeds();
    }
    let link = |flags: &[&str]| {
        let mut command = tld_in(&program, flags);
        command.args("--board m4.toml --trace scale -l ld.lld -- -x -O 1".split(' '));
        command.args("vectors.o main.o scale.o -o app -T".split(' '));
        command.arg(Target::Mps2.directory().join("link.ld"));
        command
    };
    for compiler in ["arm-none-eabi-gcc", "clang"] {
        link(&["-c", compiler]).succeeds();
        let run = tld_in(&program, &["run", "app", "-o", "t.tld", "--timeout", "60"]).outcome();
        let calls = calls(&events(&program.directory().join("t.tld")));
        assert_eq!(run.code, 7, "{compiler}: {run:?}");
        assert_eq!(calls, ["> scale(3.5, 2)", "< scale = 7.0"], "{compiler}");
    }
    let wrong = link(&["-f", "-mfloat-abi=soft"]).fails();
    assert!(wrong.contains("has the hard-float ABI"), "{wrong}");
}

#[test]
fn ordinary_mistakes_are_named_with_their_remedies() {
    let arm = program(Target::Mps2);
    let wrong_board = arm
        .trace_command(&["--trace", "add", "--board", "leon3"], "app")
        .fails();
    assert!(
        wrong_board.contains("the board `leon3` has another CPU"),
        "{wrong_board}"
    );
    let no_board = tld_in(&arm, &["--trace", "add", "--", "main.o", "add.o"]).fails();
    assert!(no_board.contains("check --board and -c"), "{no_board}");
    let too_large = arm
        .trace_command(&["--trace", "add", "--buffer-size", "8M"], "app")
        .fails();
    assert!(
        too_large.contains("the rings take 8388608 bytes"),
        "{too_large}"
    );

    let bare = Program::new(Target::Linux)
        .cflags(&["-g0"])
        .code("main.c", MAIN)
        .code("add.c", ADD);
    let no_dwarf = bare.trace(&["--trace", "ad?"]).warnings;
    assert!(no_dwarf.contains("compile it with -g"), "{no_dwarf}");
    let cpp = program(Target::Linux).code("scoped.cc", "namespace ns { int f() { return 1; } }");
    let unquoted = cpp.trace_command(&["--trace", "ns::*"], "app").fails();
    assert!(unquoted.contains(r#"`fbt:"ns::*"`"#), "{unquoted}");
}

#[test]
fn objects_for_a_linker_that_cannot_relax_get_shims_like_them() {
    let flags = [
        "--target=riscv32",
        "-march=rv32imac",
        "-mno-relax",
        "-g",
        "-c",
        "main.c",
        "add.c",
    ];
    let program = Program::new(Target::Riscv)
        .file("main.c", MAIN)
        .file("add.c", ADD);
    Command::new("clang")
        .current_dir(program.directory())
        .args(flags)
        .succeeds();
    let link = [
        "--trace",
        "add",
        "--board",
        "riscv32-virt",
        "-l",
        "ld.lld",
        "--",
        "-e",
        "main",
        "main.o",
        "add.o",
    ];
    tld_in(&program, &link).succeeds();
}
