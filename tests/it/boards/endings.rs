//! `tld run` saves the trace however the program ends.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use super::{program, send};
use crate::support::{Image, Outcome, Program, Running, Target, calls, events, tld};

const TRACE: [&str; 2] = ["--trace", "outer,inner"];

/// Starts `endings.c`, and types `key` once it asks. For `h`, also waits until it hangs.
fn start(image: &Image, key: u8, flags: &[&str]) -> Child {
    let mut command = image.run_command(flags);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut console = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    assert_eq!(console.next().unwrap().unwrap(), "ready");
    child.stdin.take().unwrap().write_all(&[key]).unwrap();
    if key == b'h' {
        assert_eq!(console.next().unwrap().unwrap(), "hanging");
    }
    child
}

fn end(child: Child) -> Outcome {
    child.wait_with_output().unwrap().into()
}

/// The one process that `tld run` has started.
fn started_by(child: &Child) -> String {
    let list = format!("/proc/{0}/task/{0}/children", child.id());
    fs::read_to_string(list).unwrap().trim().into()
}

/// Requires the exit code, the calls left open, and that both tld and the trace give the reason.
#[track_caller]
fn assert_ended(image: &Image, outcome: Outcome, key: u8, code: i32, reason: &str) {
    assert_eq!(outcome.code, code, "{outcome:?}");
    assert!(outcome.stderr.contains(reason), "{outcome:?}");
    let calls = calls(&events(&image.trace_path()));
    assert_eq!(
        calls[..4],
        ["> outer(0)", "> inner(0)", "< inner = 0", "< outer = 1"]
    );
    assert_eq!(
        calls[4..],
        [format!("> outer({key})"), format!("> inner({key})")]
    );
    let notes = tld()
        .arg("report")
        .arg(image.trace_path())
        .succeeds()
        .stderr;
    assert!(notes.contains(reason), "{notes}");
    let open = format!("inner(key={key}), record 5\n    outer(key={key}), record 4\n");
    assert!(notes.contains(&open), "{notes}");
    fs::remove_file(image.trace_path()).unwrap();
}

fn every_ending(target: Target, faults: [(u8, i32, &str); 2]) {
    let image = program(target, "endings.c", &[]).trace(&TRACE);
    assert_ended(&image, end(start(&image, b'x', &[])), b'x', 7, "");
    for (key, code, reason) in faults {
        assert_ended(&image, end(start(&image, key, &[])), key, code, reason);
    }

    let hung = start(&image, b'h', &[]);
    send("INT", hung.id());
    assert_ended(&image, end(hung), b'h', 130, "stopped by SIGINT");

    for (signal, code) in [("KILL", 137), ("TERM", 143)] {
        let hung = start(&image, b'h', &[]);
        send(signal, started_by(&hung));
        let reason = format!("killed by SIG{signal}");
        assert_ended(&image, end(hung), b'h', code, &reason);
    }

    let reached = end(start(&image, b'-', &["--until", "finish"]));
    assert_eq!(
        (reached.code, &*reached.stdout, &*reached.stderr),
        (0, "", "")
    );
    assert_eq!(events(&image.trace_path()).len(), 8);

    // Nobody types, and the input stays open.
    fs::remove_file(image.trace_path()).unwrap();
    let mut waiting = image.run_command(&["--timeout", "0.3"]);
    let (input, _keyboard) = std::io::pipe().unwrap();
    let timed_out = waiting.stdin(input).outcome();
    assert!(
        timed_out.code == 124 && timed_out.stderr.contains("timed out"),
        "{timed_out:?}"
    );
    assert!(events(&image.trace_path()).len() <= 4);

    let mut hung = start(&image, b'h', &[]);
    let orphan = format!("/proc/{}/stat", started_by(&hung));
    hung.kill().unwrap();
    end(hung);
    let is_gone = |_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        !fs::read_to_string(&orphan).is_ok_and(|state| !state.contains(") Z "))
    };
    assert!((0..3000).any(is_gone), "{orphan} outlived tld");
}

#[test]
fn every_ending_on_linux() {
    every_ending(
        Target::Linux,
        [
            (b't', 132, "killed by SIGILL"),
            (b'a', 139, "killed by SIGSEGV"),
        ],
    );
}

#[test]
fn every_ending_on_leon3() {
    every_ending(
        Target::Leon3,
        [
            (b't', 134, "in `inner`"),
            (b'a', 134, "misaligned access at"),
        ],
    );
}

#[test]
fn every_ending_on_cortex_m() {
    every_ending(
        Target::Mps2,
        [(b't', 134, "in `inner`"), (b'a', 134, "hard fault at")],
    );
}

#[test]
fn every_ending_on_riscv() {
    every_ending(
        Target::Riscv,
        [
            (b't', 134, "in `inner`"),
            (b'a', 134, "load access fault at"),
        ],
    );
}

#[test]
fn firmware_with_its_own_start_up_code_may_end_the_simulator_or_lock_up() {
    for (target, code, data, exit) in [
        (Target::Mps2, 0, 0x2000_0000, 9),
        (Target::Riscv, 0x8000_0000u32, 0x8008_0000u32, 9),
        (Target::Leon3, 0x4000_0000, 0x4008_0000, 0),
    ] {
        let script = format!(
            "SECTIONS {{ .text {code} : {{ KEEP(*(.vectors)) *(.text*) *(.rodata*) }}
                         .bss {data} : {{ *(.data*) *(.sbss*) *(.bss*) }} }}"
        );
        for (fault_at, exit, records) in [("-DFAULT_AT=0", exit, 4), ("-DFAULT_AT=2", 134, 3)] {
            let program = program(target, "bare.c", &[fault_at])
                .own_startup()
                .file("own.ld", &script);
            let program = program.ldflags(&[
                "-nostdlib",
                "-static",
                "-Wl,--build-id=none",
                "-T",
                "own.ld",
            ]);
            let run = program.trace(&["--trace", "twice"]).run();
            assert_eq!(
                (&*run.console, run.code),
                ("half\n", exit),
                "{target}: {}",
                run.stderr
            );
            assert_eq!(
                run.calls(),
                ["> twice(1)", "< twice = 2", "> twice(2)", "< twice = 4"][..records]
            );
        }
    }
}

#[test]
fn a_cortex_m_that_locks_up_with_no_hard_fault_keeps_its_trace() {
    let code = r#"__attribute__((noipa)) void doom(int n) { __asm__("cpsid f; udf 0"); }
        int main(void) { doom(4); }"#;
    let program = Program::new(Target::Mps2).code("main.c", code);
    let run = program.trace(&["--trace", "doom"]).run();
    assert!(run.code == 134 && run.stderr.contains("Lockup"), "{run:?}");
    assert_eq!(run.calls(), ["> doom(4)"]);
}

#[test]
fn a_simulator_that_cannot_be_followed_is_stopped_on_each_way_out() {
    let board = fs::read_to_string(Target::Mps2.directory().join("board.toml")).unwrap();
    let script = r#""sh", "-c", '"$0" "$@"; exit $?', "qemu-system-arm""#;
    let board = board.replace(r#""qemu-system-arm""#, script);
    let code = r#"__attribute__((noipa)) void leave(int operation, int reason) { __asm__("bkpt 0xab"); }
        int main(void) { leave(0x18, 0x20026); }"#;
    let program = Program::new(Target::Mps2).code("main.c", code);
    let program = program.file("own.toml", &board);
    let image = program.trace(&["--trace", "leave", "--board", "own.toml"]);
    let run = image.run();
    assert_eq!(run.calls(), ["> leave(24, 131110)"]);
    // The run would not end if the simulator outlived its script.
    assert_eq!(image.run_with(&["--until", "main"]).code, 0);
}

#[test]
fn cpus_that_share_a_ring_are_warned_of_by_the_run_and_by_its_trace() {
    let image = program(Target::Riscv, "resets.c", &[]).trace(&["--trace", "boot"]);
    let run = image.run_with(&["--qemu", "-smp 2"]);
    assert!(run.stderr.contains("`--cpus 2`"), "{}", run.stderr);
    let notes = run.read("report").succeeds().stderr;
    assert!(notes.contains("2 CPUs share one ring"), "{notes}");
}

#[test]
fn a_program_ignores_the_signals_that_it_would_without_tld() {
    let ignored = |before: &str, runner: &str| {
        let script = format!("{before}; {runner} /bin/grep SigIgn /proc/self/status");
        let mut shell = Command::new("sh");
        shell.args(["-c", &script]).env("TLD", tld().get_program());
        shell.succeeds().stdout
    };
    for before in [":", "trap '' INT PIPE TERM HUP"] {
        assert_eq!(ignored(before, r#""$TLD" run --"#), ignored(before, ""));
    }
}

#[test]
fn both_forms_pass_arguments_on_and_spare_the_users_files() {
    let code = r#"#include <stdio.h>
        __attribute__((noipa)) int count(int n) { return n; }
        int main(int n, char **words) { puts(words[n - 1]); return count(n); }"#;
    let program = Program::new(Target::Linux).code("main.c", code);
    let (_image, _plain) = (program.trace(&["--trace", "count"]), program.plain());
    let run = |words: &str| {
        let mut command = tld();
        command
            .current_dir(program.directory())
            .arg("run")
            .args(words.split(','));
        command
    };
    for words in [
        "traced-0.elf,-o,ä b.tld,--,-o,x y",
        "-o,ä b.tld,--,traced-0.elf,-o,x y",
    ] {
        let Outcome {
            stdout,
            stderr,
            code,
        } = run(words).outcome();
        assert_eq!((&*stdout, &*stderr, code), ("x y\n", "", 3));
        let trace = program.directory().join("ä b.tld");
        assert_eq!(calls(&events(&trace)), ["> count(3)", "< count = 3"]);
        fs::remove_file(trace).unwrap();
    }
    for (words, expected) in [
        ("traced-0.elf,-o,./traced-0.elf", "is an input"),
        ("traced-0.elf,-o,.", "is a folder"),
        ("traced-0.elf,-o,missing/a.tld", "cannot write"),
        ("traced-0.elf,--timeout,0", "above 0"),
        ("plain.elf,-o,a.tld", "is not traced"),
        ("main.c,-o,a.tld", "is not an ELF file"),
    ] {
        let error = run(words).fails();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_program_that_starts_itself_or_leaves_a_child_behind_loses_nothing() {
    let code = r#"#include <stdio.h>
        #include <unistd.h>
        #include <sys/wait.h>
        __attribute__((noipa)) void mark(int n) {}
        int main(int n, char **words) {
            int started[2];
            mark(n);
            if (n > 1) return 0;
            if (!fork()) execl(words[0], words[0], "again", NULL);
            printf("%d", wait(NULL));
            fflush(stdout);
            if (pipe(started) || !fork()) {
                mark(3);
                close(started[1]);
                getchar();
                mark(4);
                _exit(0);
            }
            close(started[1]);
            return read(started[0], &n, 1);
        }"#;
    let image = Program::new(Target::Linux)
        .code("main.c", code)
        .trace(&["--trace", "mark"]);
    let mut run = image
        .run_command(&[])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    drop(run.stdin.take());
    assert!(run.wait().unwrap().success());
    let again = image
        .trace_path()
        .with_extension(format!("tld.{}", end(run).stdout));
    assert_eq!(calls(&events(&again)), ["> mark(2)", "< mark"]);
    assert_eq!(
        calls(&events(&image.trace_path())),
        [
            "> mark(1)",
            "< mark",
            "> mark(3)",
            "< mark",
            "> mark(4)",
            "< mark"
        ]
    );
}

#[test]
fn a_terminal_is_left_as_it_was() {
    let image = program(Target::Riscv, "endings.c", &[]).trace(&TRACE);
    let mut script = Command::new("script");
    script.args([
        "-qec",
        r#"stty -g; "$TLD" run "$ELF" --timeout 0.2; stty -g"#,
        "/dev/null",
    ]);
    script
        .env("SHELL", "/bin/sh")
        .env("TLD", tld().get_program())
        .env("ELF", &image.path);
    let (input, _keyboard) = std::io::pipe().unwrap();
    let screen = script.stdin(input).succeeds().stdout;
    assert!(screen.contains("timed out"), "{screen}");
    assert_eq!(screen.lines().next(), screen.lines().last());
}

#[test]
fn a_typed_ctrl_c_reaches_the_program_once() {
    let code = r#"#include <signal.h>
        #include <stdio.h>
        #include <unistd.h>
        static volatile int count;
        static void handle(int signal) { count++; }
        int main(void) {
            signal(SIGINT, handle);
            puts("ready");
            while (!count) usleep(1000);
            usleep(500000);
            return count;
        }"#;
    let image = Program::new(Target::Linux).code("main.c", code).plain();
    let mut script = Command::new("script");
    script.args(["-qec", r#"exec "$TLD" run "$ELF""#, "/dev/null"]);
    script.env("SHELL", "/bin/sh").env("ELF", &image.path);
    script.env("TLD", tld().get_program());
    let script = script.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = script.spawn().unwrap();
    let mut keyboard = child.stdin.take().unwrap();
    let mut screen = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    assert_eq!(screen.next().unwrap().unwrap(), "ready");
    keyboard.write_all(b"\x03").unwrap();
    assert_eq!(end(child).code, 1);
}

#[test]
fn an_image_for_more_cpus_than_the_machine_has_still_runs() {
    let image = program(Target::Leon3, "resets.c", &[]).trace(&["--trace", "boot", "--cpus", "8"]);
    let run = image.run();
    assert!(run.stderr.contains("rings for 8 CPUs"), "{}", run.stderr);
    assert_eq!(run.calls(), ["> boot(2)", "< boot = 2"]);
}

#[test]
fn a_link_that_strips_is_named_as_the_reason_for_missing_symbols() {
    let code = "__attribute__((noipa)) int f(void) { return 0; } int main(void) { return f(); }";
    for (target, flags) in [(Target::Linux, &["--until", "f"][..]), (Target::Mps2, &[])] {
        let program = Program::new(target).code("main.c", code).ldflags(&["-s"]);
        let refusal = program.trace(&["--trace", "f"]).run_command(flags).fails();
        assert!(refusal.contains("`-s` removed them"), "{refusal}");
    }
}

#[test]
fn notes_name_their_trace_when_two_are_compared() {
    let program = program(Target::Mps2, "endings.c", &[]);
    let runs = [(); 2].map(|()| program.trace(&TRACE).run_with(&["--until", "main"]));
    let mut stats = runs[0].read("stats");
    let notes = stats.arg("--against").arg(&runs[1].trace).succeeds().stderr;
    for run in &runs {
        let note = format!("note: `{}`: the program reached", run.trace.display());
        assert!(notes.contains(&note), "{notes}");
    }
    assert!(!notes.contains("longest gap"), "{notes}");
}

#[test]
fn firmware_that_names_no_board_is_not_run_as_a_program() {
    for target in Target::BOARDS {
        let program = Program::new(target).code("main.c", "int main(void) { return 0; }");
        let refusal = tld().arg("run").arg(&program.plain().path).fails();
        assert!(refusal.contains("give --board"), "{refusal}");
    }
}
