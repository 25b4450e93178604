//! `tld watch` over a pseudo-terminal and a loopback port, and `tld run --watch`.

use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use super::{Steps, program};
use crate::support::{Background, Image, Outcome, Running, Target, events, eventually, tld};

const STREAM: [&str; 4] = ["--trace", "step,button", "--mode", "stream"];

/// `bench.c` under QEMU, with the test between its console and the cable.
struct Board {
    qemu: Background,
    taken: usize,
}

impl Board {
    fn start(drain: &str) -> (Image, Self) {
        let image = program(Target::Mps2, "bench.c", &[&format!("-DDRAIN={drain}")]).trace(&STREAM);
        let qemu = Background::start(tld().arg("run").arg(&image.path));
        let mut board = Self { qemu, taken: 0 };
        board.sent_until("booted\n");
        (image, board)
    }

    /// Gives all that the firmware sends for that key, which ends with `answer`.
    fn press(&mut self, key: &str, answer: &str) -> Vec<u8> {
        self.qemu.type_in(key);
        self.sent_until(answer)
    }

    fn sent_until(&mut self, text: &str) -> Vec<u8> {
        let new = || self.qemu.stdout_bytes().split_off(self.taken);
        assert!(
            eventually(|| new().ends_with(text.as_bytes())),
            "no {text:?}"
        );
        let new = new();
        self.taken += new.len();
        new
    }
}

enum Cable {
    /// A link to the device, as udev makes for an adapter that may come back under another number.
    Serial(PathBuf),
    Tcp(TcpListener),
}

impl Cable {
    fn tcp() -> Self {
        Self::Tcp(TcpListener::bind("127.0.0.1:0").unwrap())
    }

    /// Starts a watch, and gives the board's end of the cable. Dropping that pulls it.
    fn watch(&self, image: &Image, flags: &[&str]) -> (Background, Box<dyn Write>) {
        let mut command = watch(image);
        match self {
            Self::Serial(link) => command.arg("--serial").arg(link),
            Self::Tcp(server) => command.args(["--tcp", &server.local_addr().unwrap().to_string()]),
        };
        let plugged = matches!(self, Self::Serial(_)).then(|| self.plug_in());
        let watch = Background::start(command.args(flags));
        watch.wait_for("watching");
        (watch, plugged.unwrap_or_else(|| self.plug_in()))
    }

    fn plug_in(&self) -> Box<dyn Write> {
        match self {
            Self::Serial(link) => {
                let ours = fs::File::options()
                    .read(true)
                    .write(true)
                    .open("/dev/ptmx")
                    .unwrap();
                let mut number = 0u32;
                // SAFETY: the descriptor is open, and the request fills in one number.
                unsafe {
                    assert_eq!(libc::unlockpt(ours.as_raw_fd()), 0);
                    assert_eq!(
                        libc::ioctl(ours.as_raw_fd(), libc::TIOCGPTN, &mut number),
                        0
                    );
                }
                let _ = fs::remove_file(link);
                symlink(format!("/dev/pts/{number}"), link).unwrap();
                Box::new(ours)
            }
            Self::Tcp(server) => Box::new(server.accept().unwrap().0),
        }
    }
}

pub fn watch(image: &Image) -> Command {
    let mut command = tld();
    command
        .arg("watch")
        .arg(&image.path)
        .arg("-o")
        .arg(image.trace_path());
    command
}

/// What a watch in JSON has shown, which must be just what it has saved.
#[track_caller]
pub fn shown(image: &Image, outcome: &Outcome) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).unwrap();
    let shown: Vec<Value> = outcome.stdout.lines().map(parse).collect();
    assert!(shown == events(&image.trace_path()), "{}", outcome.stderr);
    shown
}

/// Checks the steps of each run. JSON has no line for a reset, so the text report tells where they are.
#[track_caller]
pub fn runs(image: &Image, shown: &[Value]) -> Vec<Steps> {
    let report = tld().arg("report").arg(image.trace_path()).succeeds();
    assert!(!report.stderr.contains("damaged"), "{}", report.stderr);
    assert!(shown.is_sorted_by_key(|event| event["time_ns"].as_u64()));
    let lines: Vec<&str> = report.stdout.lines().collect();
    let mut rest = shown;
    let runs = lines.split(|line| line.contains("the target was reset"));
    runs.map(|run| Steps::of(rest.split_off(..run.len()).unwrap()))
        .collect()
}

fn outlasts_a_late_start_noise_a_cut_and_a_reset(drain: &str, cable: impl Fn(&Image) -> Cable) {
    let (image, mut board) = Board::start(drain);
    let cable = cable(&image);
    let (watch, mut wire) = cable.watch(&image, &["--format", "json"]);

    // Too late for the start of the last block, and yet the very next call shows.
    let missed = board.press("m", "made 600\n");
    wire.write_all(&missed[missed.len() - 100..]).unwrap();
    wire.write_all(&board.press("s", "made 602\n")).unwrap();
    watch.wait_for("\"ret\":300}");

    let mut noisy = board.press("m", "made 1202\n");
    let middle = noisy.len() / 2;
    noisy[middle] ^= 0x10;
    noisy.splice(100..100, *b"\xf8\x81\x00\x1b[2J\xff");
    wire.write_all(&noisy).unwrap();
    watch.wait_for("made 1202");

    let cut = board.press("m", "made 1802\n");
    wire.write_all(&cut[..cut.len() / 3]).unwrap();
    watch.wait_for("\"ret\":650}");
    drop(wire);
    watch.wait_for("waiting for it to come back");
    let mut wire = cable.plug_in();
    // A serial port drops what comes before it is opened.
    assert!(eventually(
        || wire.write_all(b"\n").is_ok() && watch.stderr().contains("is back")
    ));
    wire.write_all(&cut[cut.len() * 2 / 3..]).unwrap();

    for (key, answer) in [("r", "booted\n"), ("m", "made 600\n"), ("s", "made 602\n")] {
        wire.write_all(&board.press(key, answer)).unwrap();
    }
    assert!(eventually(
        || watch.stderr().matches("made 602").count() == 2
    ));
    let outcome = watch.interrupt();
    assert_eq!(outcome.code, 0, "{}", outcome.stderr);
    assert!(!outcome.stderr.contains("\x1b[2J"), "{}", outcome.stderr);
    let [first, second] = &runs(&image, &shown(&image, &outcome))[..] else {
        panic!("there was one reset: {}", outcome.stderr);
    };
    // The late start, two blocks for the noise, and the cut with the rest of its block.
    assert!(
        first.made() == 1802 && (800..1350).contains(&first.lost),
        "{first:?}"
    );
    assert_eq!((second.kept, second.lost), (602, 0));
}

#[test]
fn packets_from_a_serial_port_outlast_a_late_start_noise_a_cut_and_a_reset() {
    let serial = |image: &Image| Cable::Serial(image.path.with_extension("tty"));
    outlasts_a_late_start_noise_a_cut_and_a_reset("tld_drain_binary", serial);
}

#[test]
fn packets_or_lines_from_a_tcp_port_outlast_the_same() {
    for drain in ["tld_drain_binary", "tld_drain"] {
        outlasts_a_late_start_noise_a_cut_and_a_reset(drain, |_| Cable::tcp());
    }
}

#[test]
fn every_format_shows_a_press_of_the_button_before_the_watch_ends() {
    let (image, mut board) = Board::start("tld_drain_binary");
    let sent = [board.press("b", "made 0\n"), board.press("s", "made 2\n")].concat();
    let query = r#":button:entry { printf("%s pressed\n", (string)arg0); @presses = count() }"#;
    for (flags, at_once, at_the_end) in [
        (
            ["--format", "text"],
            "> button((const char*) 0x",
            "made 0\n",
        ),
        (
            ["--format", "tree"],
            "button(name=\"red\")",
            "step(caller=0, n=0, check=0) = 0",
        ),
        (["--format", "top"], "  button\n", "4 records, 0 lost"),
        (["--query", query], "red pressed", "presses"),
        (["--match", "step"], "> step(", "made 0\n "),
    ] {
        let (watch, mut wire) = Cable::tcp().watch(&image, &flags);
        wire.write_all(&sent).unwrap();
        watch.wait_for(at_once);
        let outcome = watch.interrupt();
        assert!(
            outcome.code == 0 && outcome.stdout.contains(at_the_end),
            "{outcome:#?}"
        );
        assert_eq!(
            outcome.stdout.contains("button"),
            !matches!(flags[0], "--match" | "--query")
        );
        assert_eq!(events(&image.trace_path()).len(), 4);
    }
}

#[test]
fn a_watch_that_gets_no_trace_says_why_and_leaves_the_earlier_one() {
    let (image, mut board) = Board::start("tld_drain_binary");
    let other = program(Target::Mps2, "steps.c", &["-DCALLS=1"]).trace(&["--trace", "step"]);
    fs::write(other.trace_path(), "earlier").unwrap();
    let (wrong, mut wire) = Cable::tcp().watch(&other, &[]);
    wire.write_all(&board.press("s", "made 2\n")).unwrap();
    let (silent, _wire) = Cable::tcp().watch(&other, &["--timeout", "0.3"]);
    for (outcome, expected) in [
        (wrong.end(), "is the wrong ELF for the board"),
        (silent.end(), "no trace came"),
        (
            watch(&other).args(["--serial", "no-such-port"]).outcome(),
            "cannot open `no-such-port`",
        ),
        (
            watch(&image)
                .args(["--serial", "x", "--query", ":stpe:entry {}"])
                .outcome(),
            "stpe",
        ),
    ] {
        assert!(
            outcome.code == 1 && outcome.stderr.contains(expected),
            "{outcome:#?}"
        );
    }
    assert_eq!(fs::read(other.trace_path()).unwrap(), b"earlier");
}

#[test]
fn a_run_is_watched_whether_or_not_its_firmware_drains() {
    for flags in [&["-DDRAIN=tld_drain_binary"][..], &[]] {
        let image = program(Target::Mps2, "bench.c", flags).trace(&STREAM);
        let mut run = Background::start(&mut image.run_command(&["--watch", "json"]));
        let count = |run: &Background, text| (run.stdout() + &run.stderr()).matches(text).count();
        // Twice this many would not fit in the ring.
        for (key, answer, times) in [
            ("", "booted", 1),
            ("m", "\"ret\":299}", 1),
            ("m", "\"ret\":599}", 1),
            ("r", "booted", 2),
            ("s", "\"ret\":0}", 2),
        ] {
            run.type_in(key);
            assert!(
                eventually(|| count(&run, answer) == times),
                "no {answer}: {}",
                run.stderr()
            );
        }
        run.type_in("q");
        let outcome = run.end();
        assert_eq!(outcome.code, 3, "{}", outcome.stderr);
        let runs = runs(&image, &shown(&image, &outcome));
        let counts: Vec<_> = runs.iter().map(|run| (run.kept, run.lost)).collect();
        assert_eq!(counts, [(1200, 0), (2, 0)], "{flags:?}");
    }
}

#[test]
fn a_run_is_watched_on_every_target() {
    for target in Target::ALL {
        let image = program(target, "endings.c", &[]).trace(&["--trace", "outer,inner,puts"]);
        let mut run = Background::start(&mut image.run_command(&["--watch", "json"]));
        run.wait_for("\"name\":\"outer\",\"ret\":1}");
        run.wait_for("ready");
        run.type_in("x");
        let outcome = run.end();
        assert_eq!(outcome.code, 7, "{target}: {}", outcome.stderr);
        assert_eq!(shown(&image, &outcome).len(), 8, "{target}");
    }
}

#[test]
fn the_records_of_two_cpus_are_all_shown_and_all_counted() {
    let link = ["--trace", "step", "--cpus", "2", "--buffer-size", "4K"];
    let image = program(Target::Riscv, "harts.c", &[]).trace(&link);
    let outcome = image.run_command(&["--watch", "json"]).succeeds();
    let saved = events(&image.trace_path());
    // On a busy machine, one CPU's records may come too late to be shown in their place.
    let mut lines = [
        outcome.stdout,
        tld()
            .arg("report")
            .arg(image.trace_path())
            .args(["--format", "json"])
            .succeeds()
            .stdout,
    ]
    .map(|text| text.lines().map(str::to_owned).collect::<Vec<_>>());
    lines.iter_mut().for_each(|lines| lines.sort());
    assert!(lines[0] == lines[1]);
    let made = Steps::check(&saved, |caller, event| event["cpu"] == caller / 2).made();
    assert!(
        outcome.stderr.starts_with(&format!("{made}\n")),
        "{made}: {}",
        outcome.stderr
    );
}
