//! The linker wrapper: its arguments, its output and its errors.

mod forms;
mod names;
mod passes;
mod runtime;
mod toolchains;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::support::{Program, Running, Target};

const MAIN: &str = "int add(int, int);\nint main(void) { return add(1, 2) - 3; }\n";
const ADD: &str = "int add(int a, int b) { return a + b; }\n";
const CALLS: [&str; 2] = ["> add(1, 2)", "< add = 3"];

fn program(target: Target) -> Program {
    Program::new(target).code("main.c", MAIN).code("add.c", ADD)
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
    program
        .tld(&[
            "--trace",
            "add",
            "-l",
            "./spy",
            "--",
            "@more flags",
            "-o",
            "my app",
            "@inputs",
        ])
        .succeeds();
    assert_eq!(program.calls_of("./my app"), CALLS);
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
        let mut link = program.tld(&["--trace", "add", "--", "-g"]);
        link.args(sources.split(' ')).succeeds();
        assert_eq!(program.calls_of("./a.out"), CALLS, "{sources}");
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
        program
            .tld(arguments)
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
fn commands_that_make_no_program_are_passed_on() {
    let program = program(Target::Linux);
    for arguments in [
        "-- -g -c add.c -o again.o",
        "-- -r again.o -o part.o",
        "-l ld -- -r part.o main.o -o both.o",
        "-- both.o -Wl,-o,app",
    ] {
        let mut command = program.tld(&["--trace", "add"]);
        assert_eq!(command.args(arguments.split(' ')).succeeds().stderr, "");
    }
    assert_eq!(program.calls_of("./app"), CALLS);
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
fn ordinary_mistakes_are_named_with_their_remedies() {
    let arm = program(Target::Mps2);
    let wrong_board = arm
        .trace_command(&["--trace", "add", "--board", "leon3"], "app")
        .fails();
    assert!(
        wrong_board.contains("the board `leon3` has another CPU"),
        "{wrong_board}"
    );
    let no_board = arm
        .tld(&["--trace", "add", "--", "main.o", "add.o"])
        .fails();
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
    assert_eq!(cpp.trace(&["--trace", "ns::*"]).warnings, "");
}
