//! Code that runs before a shim can work, and code that only seems to.

use std::process::Command;

use crate::support::{LINKERS, Program, Run, Running, Target, repository};

#[test]
fn a_static_program_is_traced_once_it_has_thread_local_storage() {
    let code = "#include <stdio.h>\n#include <string.h>\n\
                __attribute__((noipa)) int pick(int x) { return x; }\n\
                static int seven(void) { return 7; }\n\
                static void *resolve(void) { return pick(1) ? seven : 0; }\n\
                int chosen(void) __attribute__((ifunc(\"resolve\")));\n\
                int main(void) { char to[8]; memcpy(to, \"text\", 5); printf(\"%s %d\\n\", to, pick(chosen())); }";
    let [first, ..] = LINKERS;
    for (flags, options) in [
        (["-static", first], &["--trace", "memcpy,pick"][..]),
        (["-static", first], &["--trace", "*"]),
        (["-static-pie", "-fuse-ld=lld"], &["--trace", "*"]),
        (
            ["-static-pie", first],
            &["--trace", "memcpy,pick", "--shim", "rust"],
        ),
    ] {
        let program = Program::new(Target::Linux)
            .cflags(&["-fno-builtin", "-fPIE", "-ffunction-sections"])
            .code("early.c", code)
            .ldflags(&flags);
        let image = program.trace(&[options, &["-w"]].concat());
        let context = format!("{flags:?} {options:?}");
        for (name, is_early) in [("memcpy", true), ("pick", true), ("printf", false)] {
            let warning = format!("`{name}` are not seen: a static program may call it before");
            assert_eq!(
                image.warnings.contains(&warning),
                is_early,
                "{context} {name}"
            );
        }
        let run = image.run();
        assert_eq!(
            (run.console.as_str(), run.code),
            ("text 7\n", 0),
            "{context}"
        );
        let calls = run.calls();
        let picks: Vec<_> = calls.iter().filter(|call| call.contains("pick")).collect();
        assert_eq!(picks, ["> pick(7)", "< pick = 7"], "{context}");
        assert!(
            calls
                .iter()
                .any(|call| call.starts_with("> memcpy(") && call.ends_with(" 5)")),
            "{context}: {calls:?}"
        );
    }
}

/// Firmware with no `main`, whose `start` calls `cstart`.
fn firmware(target: Target, start: &str) -> Program {
    let code = "extern char _sbss[], _ebss[]; volatile int sink;\n\
                #define APART __attribute__((noipa))\n\
                APART void zero(char *from, char *to) { while (from < to) *(volatile char *)from++ = 0; }\n\
                APART void first(void) {}\n\
                APART void on_trap(void) { sink = 2; }\n\
                APART void app(void) { sink = 1; }\n\
                void cstart(void) { zero(_sbss, _ebss); app(); }";
    let script = "ENTRY(_start) SECTIONS { . = 0x40000000; .text : { *(.text*) } .rodata : { *(.*rodata*) }\n\
                  .data : { *(.data* .sdata*) } .bss : { _sbss = .; *(.bss* .sbss*) _ebss = .; } _stack = . + 8192; }";
    Program::new(target)
        .own_startup()
        .code("start.S", start)
        .cflags(&["-ffunction-sections"])
        .code("app.c", code)
        .file("own.ld", script)
        .ldflags(&[
            "-nostdlib",
            "-static",
            "-Town.ld",
            "-Wl,--build-id=none,--no-gc-sections",
        ])
}

#[track_caller]
fn assert_untraced(warnings: &str, expected: &[&str]) {
    let lines = warnings
        .lines()
        .filter(|line| line.contains("start-up code") && line.contains('`'));
    let names: Vec<_> = lines.filter_map(|line| line.split('`').nth(1)).collect();
    assert_eq!(names, expected, "{warnings}");
}

#[test]
fn a_trap_table_at_the_entry_point_does_not_make_everything_early() {
    let start = ".globl _start\n_start: ba reset; nop\n\
                 reset: set _start, %g1; wr %g1, %tbr; set _stack - 96, %sp; call cstart; nop; ta 0\n";
    let image = firmware(Target::Leon3, start).trace(&["--trace", "*", "-w"]);
    assert_untraced(&image.warnings, &["_start", "cstart", "zero"]);
}

#[test]
fn a_name_overrules_the_guess_once_there_is_a_stack() {
    let start = ".option arch, +zicsr\n.globl _start, handler\n\
                 _start: call first; la sp, _stack; la t0, handler; csrw mtvec, t0; call cstart\n\
                 .section .text.handler\nhandler: call on_trap; mret\n";
    let program = firmware(Target::Riscv, start);
    let warnings = program.trace(&["--trace", "*", "-w"]).warnings;
    assert_untraced(&warnings, &["_start", "cstart", "first", "zero"]);
    let image = program.trace(&["--trace", "_start,first,cstart,zero"]);
    for warning in [
        "`_start` is not traced",
        "`first` is not traced",
        "`cstart` is traced in what seems to be start-up code, since you named it",
        "`zero` is traced in what seems to be start-up code, since you named it",
        "tracing 2 functions, but not all can be seen: 2 in start-up code;",
    ] {
        assert!(
            image.warnings.contains(warning),
            "no {warning} in\n{}",
            image.warnings
        );
    }
}

#[test]
fn picolibcs_own_start_file_goes_past_the_shim() {
    let code = "#include <string.h>\nchar text[9];\nint main(void) { memset(text, 1, 3); return text[2]; }";
    let layout = "-Wl,--defsym=__flash=0x80000000,--defsym=__flash_size=0x200000,\
                  --defsym=__ram=0x80200000,--defsym=__ram_size=0x200000";
    let program = Program::new(Target::Riscv)
        .own_startup()
        .cflags(&["-fno-builtin"])
        .code("fill.c", code)
        .ldflags(&["--oslib=semihost", "--crt0=hosted", layout]);
    let image = program.trace(&["--trace", "memset", "-w"]);
    assert_untraced(&image.warnings, &["memset"]);
    assert!(!image.warnings.contains("by itself"), "{}", image.warnings);
    let run = image.run();
    let calls = run.calls();
    assert_eq!((run.code, calls.len()), (1, 2), "{calls:?}");
    assert!(calls[0].ends_with(", 1, 3)"), "{calls:?}");
}

#[test]
fn newlibs_start_file_is_early_only_until_it_has_cleared_bss() {
    let code = "#include <stdlib.h>\nvoid _start(void);\n\
                __attribute__((section(\".vec\"), used)) void *const vectors[] = {(void *)0x20010000, _start};\n\
                int main(void) { return !malloc(20); }";
    let program = Program::new(Target::Mps2)
        .own_startup()
        .code("heap.c", code);
    let program = program.ldflags(&["--specs=rdimon.specs", "-Wl,--section-start=.vec=0"]);
    let image = program.trace(&["--trace", "_sbrk*,initialise_monitor_*,memset", "-w"]);
    assert_untraced(&image.warnings, &["memset"]);
}

#[test]
fn code_in_another_memory_is_left_alone_whatever_its_section_is_called() {
    let code = "#define IN(name) __attribute__((section(name), noipa))\n\
                IN(\"quick\") int f_copied(int x) { return x + 1; }\n\
                IN(\"far\") int f_far(int x) { return x + 2; }\n\
                IN(\".ramfunc\") int f_in_flash(int x) { return x + 3; }\n\
                int main(void) { return f_copied(f_far(f_in_flash(0))); }";
    let program = Program::new(Target::Mps2)
        .with_script(|script| {
            let placed = ".quick 0x100000 : AT(0x200000) { *(quick) } :quick\n\
                          far 0x21000000 : AT(0x21000000) { *(far) } :far\n__heap_start =";
            let script = script.replacen("__heap_start =", placed, 1);
            let script =
                script.replace("data PT_LOAD;", "data PT_LOAD; quick PT_LOAD; far PT_LOAD;");
            script.replace(".rodata :", ".ramfunc : { *(.ramfunc) } > FLASH\n.rodata :")
        })
        .code("placed.c", code);
    let warnings = program.trace(&["--trace", "f_*", "-w"]).warnings;
    let lines = warnings
        .lines()
        .filter(|line| line.contains("it runs from RAM"));
    let names: Vec<_> = lines.filter_map(|line| line.split('`').nth(1)).collect();
    assert_eq!(names, ["f_copied", "f_far"], "{warnings}");
}

#[test]
fn a_label_is_a_function_only_if_it_is_only_called() {
    let labels = ".globl l_table, l_called\nl_table: j l_called\nj l_called\nl_called: addi a0, a0, 1\nret\n";
    let code = "void l_table(void); int l_called(int); void (*volatile kept)(void);\n\
                int main(void) { kept = l_table; return l_called((*(char *)kept & 0x7F) == 0x6F); }";
    let labels = format!(".option norvc\n{labels}");
    let program = Program::new(Target::Riscv)
        .code("labels.S", &labels)
        .code("main.c", code);
    let image = program.trace(&["--trace", "l_*", "-w"]);
    assert!(
        image
            .warnings
            .contains("`l_table` is not traced: it is a bare label"),
        "{}",
        image.warnings
    );
    let run = image.run();
    assert_eq!(run.code, 2);
    assert_eq!(run.calls(), ["> l_called(1)", "< l_called = 2"]);
}

fn in_style(style: usize, flags: &[&str]) -> Program {
    let script = repository("tests/programs/startup/styles.ld");
    Program::new(Target::Mps2)
        .own_startup()
        .cflags(&[
            &format!("-DSTYLE={style}"),
            "-ffunction-sections",
            "-fno-builtin",
        ])
        .cflags(flags)
        .source("startup/styles.c")
        .ldflags(&["-nostartfiles", &format!("-T{}", script.display())])
        .ldflags(flags)
}

fn entered(run: &Run) -> Vec<String> {
    let events = run.events();
    let entries = events.iter().filter(|event| event["kind"] == "entry");
    entries
        .map(|event| event["name"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn start_up_code_that_reads_variables_itself_shows_that_a_patch_may() {
    let (always, sometimes) = ("-DLOGS=1", "-DLOGS=*(volatile int *)0x40001008");
    for (style, level) in [(0, "-O0"), (1, "-Os"), (2, "-O2"), (3, "-O2")] {
        let image = in_style(style, &[level, always]).trace(&["--trace", "*", "-w"]);
        let run = image.run();
        let expected = ["late_work", "early_log", "late_clear", "late_leave"];
        assert_eq!(
            (run.code, entered(&run)),
            (5, expected.map(From::from).into())
        );
        for warning in [
            "`early_log` are not seen: start-up code calls it before",
            "`early_between` is not traced: it is start-up code",
        ] {
            assert!(image.warnings.contains(warning), "{}", image.warnings);
        }
    }
    for (logs, options) in [(sometimes, &[][..]), (always, &["--noinit", ".noinit"])] {
        let image = in_style(0, &["-O2", logs]).trace(&[&["--trace", "*", "-w"], options].concat());
        let warning = "`early_log` is not traced: it is start-up code";
        assert!(image.warnings.contains(warning), "{}", image.warnings);
    }
}

#[test]
fn start_up_code_is_found_in_any_style_whatever_its_symbols_are_called() {
    let optimisations = [&["-O0"][..], &["-Os", "-flto"], &["-O2", "-mpure-code"]];
    for (style, flags) in (0..4).flat_map(|style| optimisations.map(|flags| (style, flags))) {
        let image = in_style(style, flags).trace(&["--trace", "*", "-w"]);
        let run = image.run();
        let names = entered(&run);
        assert_eq!(
            names,
            ["late_work", "late_clear", "late_leave"],
            "{style} {flags:?}"
        );
        assert_eq!(run.code, 5, "{style} {flags:?}");
        // No record outlives the clearing of the rings, so only the link can tell of these.
        for name in ["early_clock", "early_inner", "early_between"] {
            let warning = format!("`{name}` is not traced: it is start-up code");
            assert!(
                image.warnings.contains(&warning),
                "{style} {flags:?}: {}",
                image.warnings
            );
        }
    }
}

#[test]
fn compiled_code_is_not_taken_for_a_switch_of_stacks() {
    let framed = "int other(int); int framed(int x) { return other(x); }";
    let program = Program::new(Target::Mps2).file("framed.c", framed);
    let flags = "--target=armv7a-none-eabi -O0 -g -c framed.c".split(' ');
    let mut clang = Command::new("clang");
    clang
        .args(flags)
        .current_dir(program.directory())
        .succeeds();
    let listed = program.tld(&["list", "framed.o"]).succeeds().stdout;
    assert!(listed.contains("\nyes  "), "{listed}");

    // With -msave-restore, ra may hold anything once the helper has saved it.
    let code = "#include <stdlib.h>\nint getentropy(void *to, size_t n) { return 0; }\n\
                int main(void) { return arc4random(); }";
    let program = Program::new(Target::Riscv).code("random.c", code);
    let warnings = program.trace(&["--trace", "_rs_*", "-w"]).warnings;
    assert!(!warnings.contains("naked"), "{warnings}");
}
