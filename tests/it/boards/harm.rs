//! The recorder leaves a board's program as it is, whatever RAM holds and whoever calls.

use super::{Steps, program};
use crate::support::{Running, Target};

#[test]
fn a_shim_that_runs_on_junk_does_no_harm_and_records_nothing() {
    let script = "fbt:early:entry { @calls[arg0] = count(); }";
    for (target, flags) in [
        (Target::Mps2, &[][..]),
        (Target::Riscv, &[]),
        (Target::Leon3, &[]),
        (Target::PowerPc, &[]),
        (Target::AArch64, &[]),
        (Target::Mps2, &["--optimize", "size", "--noinit", ".noinit"]),
        (
            Target::Riscv,
            &["--cpus", "2", "--script", "count.d", "--table-rows", "4"],
        ),
    ] {
        let program = program(target, "junk.c", &[]).file("count.d", script);
        let common = ["--trace", "early", "--buffer-size", "1K"];
        let run = program.trace(&[&common, flags].concat()).run();
        assert_eq!(
            (&*run.console, run.code),
            ("unharmed\n", 0),
            "{target} {flags:?}: {}",
            run.stderr
        );
        // Some junk is all zeros where the recorder looks, and no-init RAM keeps what it then records.
        let calls = run.calls();
        let last = if flags.contains(&"--noinit") {
            calls.len() - 2
        } else {
            0
        };
        assert_eq!(
            calls[last..],
            ["> early(-1)", "< early = 0"],
            "{target} {flags:?}"
        );
    }
}

#[test]
fn strings_are_read_from_ram_and_flash_and_nowhere_else() {
    for (target, device, unmapped) in [
        (Target::Mps2, "0x40004FE0", "0x30000000"),
        (Target::Riscv, "0x10000005", "0x90000000"),
        (Target::Leon3, "0x80000104", "0x50000000"),
        (Target::PowerPc, "0xE0004504", "0x50000000"),
        (Target::AArch64, "0x09000018", "0x50000000"),
    ] {
        let defines = [
            format!("-DDEVICE={device}"),
            format!("-DUNMAPPED={unmapped}"),
        ];
        let built_in = std::fs::read_to_string(target.directory().join("board.toml")).unwrap();
        let simulator = built_in.lines().find(|line| line.starts_with("command"));
        let clock =
            &built_in[built_in.find("[clock]").unwrap()..built_in.find("[simulator]").unwrap()];
        let without_memory = format!("{clock}[simulator]\n{}\n", simulator.unwrap());
        let program = program(target, "strings.c", &[&defines[0], &defines[1]])
            .file("mine.toml", &without_memory);
        for board in [target.name(), "mine.toml"] {
            let image = program.trace(&["--trace", "show", "--strings", "16", "--board", board]);
            let run = image.run();
            assert_eq!(run.console, "alive\n", "{target} {board}: {}", run.stderr);
            let events = run.events();
            let entries = events.iter().filter(|event| event["kind"] == "entry");
            let texts: Vec<_> = entries.map(|event| event["strings"][0].as_str()).collect();
            let readable = ["constant", "data", "bss", "heap", "stack"].map(Some);
            assert_eq!(
                texts,
                [&readable[..], &[None; 3]].concat(),
                "{target} {board}"
            );
        }
    }
}

/// The thread's steps and the handler's, and what the report says.
fn run_unprivileged(cflags: &[&str], board: &str) -> (Steps, String, String) {
    let simulator =
        "[simulator]\ncommand = ['qemu-system-arm', '-M', 'mps2-an385', '-semihosting']";
    let program = program(Target::Mps2, "unprivileged.c", cflags)
        .file("mine.toml", &format!("{board}\n{simulator}"));
    let flags = [
        "--trace",
        "step,drop_privilege",
        "--board",
        "mine.toml",
        "--buffer-size",
        "256K",
    ];
    let image = program.trace(&flags);
    let run = image.run();
    assert_eq!((&*run.console, run.code), ("alive\n", 0), "{}", run.stderr);
    let mut events = run.events();
    let all = events.len() as u64;
    events.retain(|event| event["name"] != "drop_privilege");
    let mut steps = Steps::of(&events);
    steps.kept += all - events.len() as u64;
    (steps, image.warnings, run.read("report").succeeds().stderr)
}

const FPGA_CLOCK: &str = "[clock]\naddress = 0x4002_8018\nrate = 25_000_000\nwidth = 32";
const ALL_RECORDS: u64 = 2 * (3000 + 300 + 1);

#[test]
fn unprivileged_code_is_recorded_and_what_interrupts_it_is_counted() {
    let (steps, _, notes) = run_unprivileged(&[], FPGA_CLOCK);
    assert_eq!(
        (steps.made(), steps.spans[&0]),
        (ALL_RECORDS, (0, 5999)),
        "{steps:?}"
    );
    assert!(
        (1..600).contains(&steps.lost) && notes.contains("unprivileged"),
        "{steps:?} {notes}"
    );
}

#[test]
fn unprivileged_code_that_cannot_read_the_clock_is_counted() {
    let (steps, _, notes) = run_unprivileged(&[], "[clock]\ncore = 'tick'\nrate = 25_000_000");
    assert_eq!((steps.kept, steps.made()), (601, ALL_RECORDS), "{steps:?}");
    assert!(notes.contains("unprivileged"), "{notes}");
}

#[test]
fn unprivileged_code_under_an_mpu_runs_on_and_is_said_to_be_unseen() {
    let (steps, warnings, notes) = run_unprivileged(&["-DMPU"], FPGA_CLOCK);
    assert_eq!((steps.kept, steps.lost), (601, 0), "{steps:?}");
    for said in [warnings, notes] {
        assert!(
            said.contains("unprivileged code") && said.contains("neither recorded nor counted"),
            "{said}"
        );
    }
}
