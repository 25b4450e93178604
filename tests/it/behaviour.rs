//! Functions that an ordinary wrapper would break.

use crate::support::{LINKERS, Program, Run, Running, Target};

/// Each linker on Linux, then each board.
fn everywhere() -> impl Iterator<Item = (Target, Program)> {
    let linux = LINKERS.map(|linker| {
        (
            Target::Linux,
            Program::new(Target::Linux).ldflags(&[linker]),
        )
    });
    linux
        .into_iter()
        .chain(Target::BOARDS.map(|board| (board, Program::new(board))))
}

/// The calls without their arguments and results.
fn outline(calls: &[String]) -> Vec<&str> {
    calls
        .iter()
        .map(|call| call.split(['(', '=']).next().unwrap().trim_end())
        .collect()
}

#[test]
fn jumps_invent_no_exit_and_a_weak_symbol_stays_null() {
    for (target, program) in everywhere() {
        let program = program.source("functions/jumps.c");
        let run = program
            .trace(&[
                "--trace",
                "*jmp,*jump,finish,printf,absent",
                "--exclude",
                "nothing*",
            ])
            .run();
        assert_eq!(
            (run.console.as_str(), run.code),
            ("0 -1\n0\n7 -1\n", 7),
            "{target}"
        );
        let calls = run.calls();
        let outline: Vec<_> = outline(&calls)
            .iter()
            .filter(|&&call| call != "< printf")
            .map(|call| call.replace("_setjmp", "setjmp"))
            .collect();
        let expected = [
            "> setjmp",
            "> printf",
            "> maybe_jump",
            "< maybe_jump",
            "> printf",
            "> maybe_jump",
            "> longjmp",
            "> printf",
            "> finish",
        ];
        assert_eq!(outline, expected, "{target}");
    }
}

#[test]
fn vfork_contexts_and_bounded_variadics() {
    for linker in LINKERS {
        let program = Program::new(Target::Linux)
            .source("functions/processes.c")
            .ldflags(&[linker]);
        let run = program.trace(&["--trace", "*fork,*context,open"]).run();
        assert_eq!(run.console, "3\naway\n640\n-1 1\n", "{linker}");
        let calls = run.calls();
        let expected = [
            "> vfork",
            "> getcontext",
            "> makecontext",
            "> swapcontext",
            "> swapcontext",
            "> open",
            "< open",
            "> open",
            "< open",
        ];
        assert_eq!(outline(&calls), expected, "{linker}");
        assert_eq!(calls.last().unwrap(), "< open = -1");
    }
}

fn exits(run: &Run) -> Vec<String> {
    let calls = run.calls().into_iter().filter(|call| call.starts_with('<'));
    calls
        .map(|call| {
            call.replace("__isoc99_", "")
                .replace("__", "")
                .replace("_chk", "")
        })
        .collect()
}

#[test]
fn the_c_librarys_variadics_return_through_their_twins() {
    let variants: [(_, &[&str]); 5] = [
        (Target::Linux, &["-fuse-ld=bfd"]),
        (Target::Linux, &["-fuse-ld=lld", "-D_FORTIFY_SOURCE=2"]),
        (Target::Linux, &["-fuse-ld=gold", "-static"]),
        (Target::Mps2, &["-Wl,--gc-sections"]),
        (Target::Riscv, &["-Wl,--gc-sections"]),
    ];
    for (target, flags) in variants {
        let program = Program::new(target)
            .cflags(flags)
            .source("functions/formats.c");
        let program = program.ldflags(flags);
        let patterns = match target {
            Target::Linux => "*printf*,*sscanf",
            _ => "printf,snprintf,sscanf",
        };
        let run = program.trace(&["--trace", patterns, "--via", "wrap"]).run();
        run.assert_same_as(&program.plain().run());
        let printed = format!("< printf = {}", run.console.len());
        assert_eq!(
            exits(&run),
            ["< snprintf = 22", "< sscanf = 2", &printed],
            "{target} {flags:?}"
        );
    }
}

#[test]
fn no_twin_is_used_that_could_change_the_program_or_its_trace() {
    let own = "int vsnprintf(char *to, __SIZE_TYPE__ room, const char *format, __builtin_va_list rest) { return -7; }";
    for target in [Target::Linux, Target::Mps2] {
        let program = Program::new(target).source("functions/formats.c");
        let program = program.file("own.c", own).ldflags(&["libown.a"]);
        let object = program.compile("own.c".as_ref());
        let mut archiver = target.tool("ar");
        archiver.current_dir(program.directory());
        archiver.args(["rcs", "libown.a"]).arg(object).succeeds();
        let image = program.trace(&["--trace", "snprintf", "--via", "wrap"]);
        assert!(image.warnings.contains("1 entry only"), "{target}");
        image.run().assert_same_as(&program.plain().run());
    }
    let program = Program::new(Target::Riscv).source("functions/formats.c");
    let image = program.trace(&["--trace", "*printf", "--via", "wrap"]);
    assert!(image.warnings.contains("entry only"), "{}", image.warnings);
    assert!(
        exits(&image.run())
            .iter()
            .all(|exit| exit.contains("vfprintf"))
    );
}

#[test]
fn both_wrappers_run_if_the_link_has_its_own() {
    for (target, program) in everywhere() {
        let program = program
            .source("functions/own_wrap.c")
            .ldflags(&["-Wl,--wrap=malloc"]);
        let run = program.trace(&["--trace", "malloc"]).run();
        run.assert_same_as(&program.plain().run());
        assert_eq!(run.console, "1 24\n", "{target}");
        let calls = run.calls();
        assert_eq!(
            (outline(&calls), calls[0].as_str()),
            (vec!["> malloc", "< malloc"], "> malloc(24)"),
            "{target}"
        );
    }
}

#[test]
fn the_tracer_neither_recurses_nor_disturbs_errno() {
    for linker in LINKERS {
        let program = Program::new(Target::Linux).cflags(&["-fno-builtin"]);
        let program = program
            .source("functions/allocator.c")
            .source("functions/allocator_user.c")
            .ldflags(&[linker]);
        let run = program
            .trace(&["--trace", "malloc,calloc,memset,memcpy,clock_gettime"])
            .run();
        assert_eq!((run.console.as_str(), run.code), ("text\n", 0), "{linker}");
        let calls = run.calls();
        let expected = [
            "> calloc",
            "> malloc",
            "< malloc",
            "> memset",
            "< memset",
            "< calloc",
            "> memcpy",
            "< memcpy",
            "> clock_gettime",
            "< clock_gettime",
        ];
        assert_eq!(outline(&calls[..10]), expected, "{linker}");
        // The last is for the buffer of `puts`.
        assert_eq!(calls.len(), 10 + 2 * 20_001, "{linker}");
    }
}

#[test]
fn a_whole_firmware_boots_with_everything_traced() {
    let script = Target::Mps2.ldflags();
    for flags in [
        ["-O2", "-g"],
        ["-O0", "-g"],
        ["-Os", "-fdebug-prefix-map=/=/gone/"],
    ] {
        let program = Program::new(Target::Mps2)
            .own_startup()
            .cflags(&flags)
            .cflags(&["-ffunction-sections"]);
        let program = program
            .source("functions/firmware.c")
            .ldflags(&script.iter().map(String::as_str).collect::<Vec<_>>());
        let image = program.trace(&["--trace", "*", "-w"]);
        for warning in [
            "`Reset_Handler` is not traced: it is start-up code",
            "`SystemInit` is not traced: it is start-up code",
            "`spoil_ram` is not traced: it is start-up code",
            "`HardFault_Handler` is not traced: it is a trap handler",
            "`SVC_Handler` is not traced: it is naked",
            "`switch_stack` is not traced: it is naked",
            "`set_stack` is not traced: it is naked, or works on the stack pointer",
            "some calls of `memset` are not seen: start-up code calls it",
        ] {
            assert!(
                image.warnings.contains(warning),
                "{flags:?}: no {warning} in\n{}",
                image.warnings
            );
        }
        let run = image.run();
        assert_eq!(run.code, 45, "{flags:?}: {run:?}");
        let expected = [
            "> main",
            "> on_service",
            "< on_service",
            "> SysTick_Handler",
            "< SysTick_Handler",
            "> memset",
            "< memset",
            "> task",
            "> count",
            "< count",
            "> count",
            "< count",
            "< main",
            "> leave",
        ];
        assert_eq!(outline(&run.calls()), expected, "{flags:?}");
    }
}

#[test]
fn the_c_library_and_trap_handlers_survive_a_wildcard() {
    let code = "#include <board.h>\n#include <stdio.h>\n#include <stdlib.h>\nvolatile int ticks;\n\
                void on_tick(void) { ticks++; }\n\
                #ifdef __riscv\n__attribute__((interrupt)) void on_trap(void) { ticks = 100; }\n#endif\n\
                int main(void) { board_timer_start(200000, on_tick); while (ticks < 2) board_idle(); board_timer_stop();\n\
                printf(\"%s %lld\\n\", malloc(9) ? \"yes\" : \"no\", 10000000000LL / (ticks > 1 ? 7 : ticks)); return 4; }";
    for target in Target::ALL {
        let program = Program::new(target)
            .code("whole.c", code)
            .ldflags(&["-Wl,-u,on_trap"]);
        let image = program.trace(&["--trace", "*", "-w", "--buffer-size", "64K"]);
        // A patch can follow its return, and a shim cannot.
        if target == Target::Riscv {
            let said = program
                .trace(&["--trace", "on_trap", "--via", "wrap"])
                .warnings;
            assert!(
                said.contains("`on_trap` is not traced: it is a trap handler"),
                "{said}"
            );
        }
        let run = image.run();
        run.assert_same_as(&program.plain().run());
        let calls = run.calls();
        for call in ["> on_tick()", "> malloc(9)", "< main = 4"] {
            assert!(
                calls.contains(&call.into()),
                "{target}: no {call} in {calls:#?}"
            );
        }
    }
}

#[test]
fn lto_changes_nothing_and_is_accounted_for() {
    for (compiler, linker) in [
        ("gcc", "bfd"),
        ("gcc", "gold"),
        ("gcc", "mold"),
        ("clang", "lld"),
    ] {
        for other in ["-flto", "-fno-lto"] {
            let program = Program::new(Target::Linux)
                .compiler(compiler)
                .cflags(&["-flto"])
                .source("functions/same_file.c");
            let program = program
                .cflags(&[other])
                .source("functions/same_file_other.c");
            let program = program.ldflags(&["-O2", "-flto", &format!("-fuse-ld={linker}")]);
            let image = program.trace(&["--trace", "leaf,outer,printf", "-w"]);
            let run = image.run();
            let context = format!("{compiler} {linker} {other}: {}", image.warnings);
            assert_eq!(run.console, "30 1\n", "{context}");
            let calls = run.calls();
            assert!(outline(&calls).contains(&"> printf"), "{context}{calls:?}");
            let is_reported = image
                .warnings
                .lines()
                .any(|line| line.contains("`leaf`") && line.contains("LTO"));
            assert!(
                is_reported || calls.contains(&"> leaf(2)".into()),
                "{context}{calls:?}"
            );
        }
    }
}

#[test]
fn an_exception_passes_shims_and_thunks_on_a_board() {
    for target in [Target::Mps2, Target::Riscv] {
        let tables = "__eh_frame_start = .; KEEP(*(.eh_frame)) LONG(0)";
        let program = Program::new(target)
            .cflags(&["-fexceptions", "-ffunction-sections"])
            .source("functions/unwinding.c")
            .with_script(|script| script.replace("*(.eh_frame)", tables))
            .ldflags(&["-Wl,--gc-sections"]);
        for shim in ["c", "rust"] {
            let run = program.trace(&["--trace", "deep_*", "--shim", shim]).run();
            assert_eq!(
                (&*run.console, run.code),
                ("15\n21\n", 33),
                "{target}: {run:?}"
            );
            assert_eq!(
                outline(&run.calls()),
                ["> deep_plain", "> deep_variadic", "> deep_throw"],
                "{target}"
            );
        }
    }
}
