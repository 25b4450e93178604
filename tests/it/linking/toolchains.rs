//! Fitting what a link adds to the program's compiler, ABI and linker script.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::{ADD, CALLS, MAIN, program};
use crate::support::{Program, Running, Target, calls, events, repository};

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
fn a_script_may_discard_refuse_or_forbid_unknown_sections() {
    let rest = "*(.debug* .comment .ARM.attributes .glue* .v* .iplt .rel.iplt .igot.plt)";
    for (more, flags) in [
        ("SECTIONS { /DISCARD/ : { *(.tld.*) } }", &[][..]),
        (
            r#"SECTIONS { .rest : { *(.tld.*) } } ASSERT(SIZEOF(.rest) == 0, "unknown")"#,
            &[],
        ),
        (
            &format!("SECTIONS {{ /DISCARD/ : {{ {rest} }} }}"),
            &["-Wl,--orphan-handling=error"],
        ),
    ] {
        let program = program(Target::Mps2).with_script(|script| format!("{script}\n{more}"));
        let image = program.ldflags(flags).trace(&["--trace", "add"]);
        assert_eq!(image.run().calls(), CALLS, "{more}");
    }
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
        let mut command = program.tld(flags);
        command.args("--board m4.toml --trace scale -l ld.lld -- -x -O 1".split(' '));
        command.args("vectors.o main.o scale.o -o app -T".split(' '));
        command.arg(Target::Mps2.directory().join("link.ld"));
        command
    };
    for compiler in ["arm-none-eabi-gcc", "clang"] {
        link(&["-c", compiler]).succeeds();
        let run = program
            .tld(&["run", "app", "-o", "t.tld", "--timeout", "60"])
            .outcome();
        let calls = calls(&events(&program.directory().join("t.tld")));
        assert_eq!(run.code, 7, "{compiler}: {run:?}");
        assert_eq!(calls, ["> scale(3.5, 2)", "< scale = 7.0"], "{compiler}");
    }
    let wrong = link(&["-f", "-mfloat-abi=soft"]).fails();
    assert!(wrong.contains("has the hard-float ABI"), "{wrong}");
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
    program.tld(&link).succeeds();
}

#[test]
fn a_wildcard_skips_what_a_start_file_out_of_reach_relies_on() {
    let code = "__attribute__((noipa)) int f(int x) { return x; }\nint main(void) { return f(7); }";
    let program = Program::new(Target::Linux).compiler("musl-gcc");
    let program = program
        .cflags(&["-ffunction-sections"])
        .code("main.c", code);
    let run = program.trace(&["--trace", "*"]).run();
    assert_eq!(run.code, 7);
    assert!(run.calls().contains(&"< f = 7".into()), "{:?}", run.calls());
}
