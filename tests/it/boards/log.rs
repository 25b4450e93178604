//! Draining a ring to the console, and `tld dump --log`.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use super::{EXACT_TIME, Steps, program, send};
use crate::support::{Image, Outcome, Running, Target, events, tld};

const STREAM: [&str; 6] = ["--trace", "step", "--mode", "stream", "--buffer-size", "1K"];

/// All that the firmware prints. With no trace to save, `tld run` takes nothing out.
fn console(image: &Image) -> String {
    tld()
        .arg("run")
        .arg(&image.path)
        .args(EXACT_TIME)
        .succeeds()
        .stdout
}

fn dump(image: &Image, log: impl AsRef<[u8]>) -> Command {
    let path = image.path.with_extension("log");
    fs::write(&path, log).unwrap();
    let mut command = tld();
    command
        .arg("dump")
        .arg(&image.path)
        .arg("--log")
        .arg(path)
        .arg("-o")
        .arg(image.trace_path());
    command
}

/// The error of a `command` that can write no file beyond 8 KiB.
fn on_a_full_disk(command: &Command) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"trap '' XFSZ; ulimit -f 16; exec "$@""#, "sh"]);
    shell
        .arg(command.get_program())
        .args(command.get_args())
        .fails()
}

#[test]
fn a_reader_costs_counted_records_only_if_it_is_slow() {
    for (target, read) in Target::BOARDS
        .into_iter()
        .flat_map(|target| [0, 8, 256].map(|read| (target, read)))
    {
        let run = program(target, "stream.c", &[&format!("-DREAD={read}")])
            .trace(&STREAM)
            .run();
        assert_eq!(
            (&*run.console, &*run.stderr, run.code),
            ("booting\n4000\n", "", 0),
            "{target}"
        );
        let steps = Steps::of(&run.events());
        let kept = match read {
            0 => 20..64,
            8 => 200..2000,
            _ => 4000..4001,
        };
        assert!(
            steps.made() == 4000 && kept.contains(&steps.kept),
            "{target}, {read}: {steps:?}"
        );
    }
}

#[test]
fn a_log_decodes_among_noise_as_the_run_itself_does() {
    for target in Target::BOARDS {
        let image = program(target, "stream.c", &["-DREAD=0", "-DDUMP"]).trace(&STREAM[..2]);
        let expected = image.run_with(&EXACT_TIME).events();
        let decorate =
            |line| format!("\x1b[32m[  1.25] \x1b[0m{line}\x1b[K\r\nU-Boot # #tld \u{fffd}\r\n");
        let noisy: String = console(&image).lines().map(decorate).collect();
        let marked = format!("\u{feff}{noisy}");
        let utf16 = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect();
        let latin1 = noisy.chars().map(|letter| letter as u8).collect();
        let logs: [Vec<u8>; 4] = [
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
            latin1,
            marked.clone().into(),
        ];
        for unmarked in &logs[..2] {
            let error = dump(&image, &unmarked[2..]).fails();
            assert!(error.contains("UTF-16 with no byte order mark"), "{error}");
        }
        for log in logs.into_iter().chain([noisy.into()]) {
            assert_eq!(dump(&image, log).succeeds().stderr, "");
            assert_eq!(events(&image.trace_path()), expected, "{target}");
        }
        assert_eq!(Steps::of(&expected).made(), 4000);
    }
}

#[test]
fn damage_to_a_log_stays_local_and_is_counted() {
    let image = program(Target::Leon3, "stream.c", &["-DREAD=256", "-DDUMP"]).trace(&STREAM);
    let mut lines: Vec<_> = console(&image).lines().map(str::to_owned).collect();
    for at in (100..2000).step_by(301) {
        lines[at].replace_range(20..22, "/+");
        // Lines of records and of totals take turns, so one of the two has records.
        lines.remove(at + 151);
    }
    let Outcome { stderr, .. } = dump(&image, lines.join("\n")).succeeds();
    assert!(stderr.contains("7 damaged"), "{stderr}");
    let steps = Steps::of(&events(&image.trace_path()));
    assert!(
        steps.made() == 4000 && (1..400).contains(&steps.lost),
        "{steps:?}"
    );
}

#[test]
fn a_trace_that_is_cut_among_its_blocks_still_counts_every_record() {
    let program = program(Target::Mps2, "stream.c", &["-DREAD=0"]);
    let run = program.trace(&["--trace", "step", "--mode", "stop"]).run();
    let whole = fs::read(&run.trace).unwrap();
    fs::write(&run.trace, &whole[..whole.len() / 2]).unwrap();
    assert_eq!(Steps::of(&run.events()).made(), 4000);
}

#[test]
fn a_failed_dump_or_run_leaves_the_earlier_trace() {
    let program = program(Target::Mps2, "stream.c", &["-DREAD=256"]);
    let (image, other) = (program.trace(&STREAM), program.trace(&STREAM[..2]));
    let log = console(&image);
    fs::write(image.trace_path(), "earlier").unwrap();
    for (error, expected) in [
        (dump(&image, console(&other)).fails(), "is the wrong ELF"),
        (dump(&image, "booting\n").fails(), "holds no whole line"),
        (on_a_full_disk(&dump(&image, &log)), "cannot write"),
        (on_a_full_disk(&image.run_command(&[])), "cannot write"),
        (
            image.run_command(&["--qemu", "-no-such-option"]).fails(),
            "did not start",
        ),
        (
            image.run_command(&["--until", "mian"]).fails(),
            "did you mean `main`?",
        ),
    ] {
        assert!(error.contains(expected), "{error}");
    }
    assert_eq!(fs::read(image.trace_path()).unwrap(), b"earlier");
    let names = fs::read_dir(program.directory())
        .unwrap()
        .map(|entry| entry.unwrap().path());
    assert_eq!(
        names
            .filter(|name| name.extension() == Some("part".as_ref()))
            .count(),
        0
    );
}

#[test]
fn a_full_disk_keeps_the_records_that_fit_and_counts_the_rest() {
    let image = program(Target::Mps2, "stream.c", &["-DREAD=256"]).trace(&STREAM);
    // The second must not replace the first.
    for path in [image.trace_path(), image.path.with_extension("tld.partial")] {
        let error = on_a_full_disk(&image.run_command(&[]));
        assert!(
            error.contains(&format!("fitted is in `{}`", path.display())),
            "{error}"
        );
        let steps = Steps::of(&events(&path));
        assert!(steps.kept > 100 && steps.made() == 4000, "{steps:?}");
        let notes = tld().arg("report").arg(&path).succeeds().stderr;
        assert!(
            notes.contains("the rest could not be saved") && !notes.contains("damaged"),
            "{notes}"
        );
    }
}

#[test]
fn ctrl_c_ends_a_live_log_and_keeps_what_has_come() {
    let image = program(Target::Riscv, "stream.c", &["-DREAD=256"]).trace(&STREAM);
    let mut command = tld();
    command
        .arg("dump")
        .arg(&image.path)
        .args(["--log", "-", "-o"])
        .arg(image.trace_path());
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    let mut port = child.stdin.take().unwrap();
    // Once more than a pipe holds has gone in after the lines, they have all been read.
    port.write_all((console(&image) + &"\n".repeat(1 << 18)).as_bytes())
        .unwrap();
    send("INT", child.id());
    assert!(child.wait().unwrap().success());
    assert_eq!(Steps::of(&events(&image.trace_path())).kept, 4000);
}
