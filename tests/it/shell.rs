//! The `rtrace` command on a bare console, and choosing probes on a running target.

use std::fs;

use crate::support::{Program, Run, Running, Target, events, repository, tld};

/// What each command of a script printed and returned.
struct Session {
    replies: Vec<(String, i32)>,
    run: Run,
}

impl Session {
    fn new(target: Target, flags: &[&str], script: &[&str]) -> Self {
        let include = format!("-I{}", repository("trace-buffer/include").display());
        let script = format!("-DSCRIPT=\"{};\"", script.join(";"));
        let program = Program::new(target)
            .cflags(&[&include, &script])
            .source("shell/console.c")
            .source("shell/traced.c")
            .file("t.toml", "trace = ['add', 'note', 'weigh']\nproviders.log = { level = 'MODULE', function = 'note' }");
        let run = program.trace(&[&["-C", "t.toml"], flags].concat()).run();
        assert_eq!(run.code, 0, "{run:#?}");
        let reply = |text: &str| {
            let (printed, code) = text.split_once('\n').unwrap().1.rsplit_once("= ").unwrap();
            (printed.into(), code.trim().parse().unwrap())
        };
        let replies = run.console.split("$ ").skip(1).map(reply).collect();
        Self { replies, run }
    }

    fn listing(&self, command: usize) -> Vec<&str> {
        listing(&self.replies[command].0)
    }

    fn report(&self) -> String {
        self.run.read("report").succeeds().stdout
    }

    #[track_caller]
    fn assert_reply(&self, command: usize, part: &str, code: i32) {
        let reply = &self.replies[command];
        assert!(reply.0.contains(part) && reply.1 == code, "{reply:?}");
    }
}

/// The lines that start with a time.
pub fn listing(text: &str) -> Vec<&str> {
    let has_time = |line: &&str| line.get(5..6) == Some(":") && line.get(11..12) == Some(".");
    text.lines().filter(has_time).collect()
}

pub fn from_hex(text: &str) -> Vec<u8> {
    let digits: Vec<_> = text
        .chars()
        .filter_map(|letter| letter.to_digit(16))
        .collect();
    digits
        .chunks(2)
        .map(|pair| (pair[0] * 16 + pair[1]) as u8)
        .collect()
}

#[test]
fn the_target_lists_and_saves_what_the_host_reports() {
    for target in Target::ALL {
        let script = [
            "work", "stop", "work", "resume", "work", "trace", "stop", "trace", "api-save",
        ];
        let session = Session::new(target, &["--strings", "16"], &script);
        session.assert_reply(5, "tracing still running", 1);
        let listed = session.listing(7);
        assert_eq!(listed, listing(&session.report()), "{target}");
        // Record 0 is there, and `resume` has kept it.
        assert!(
            listed[0].ends_with("> add((int) 00000001, (int) fffffffe)"),
            "{listed:#?}"
        );
        assert!(
            listed[2].ends_with(r#" "a\"b\n", (unsigned long long) 1122334455667788, (bool) 01)"#)
        );
        assert!(listed[4].contains("a pause") && listed[5].contains("> add((int) 00000003"));

        let saved = session.run.trace.with_extension("saved");
        fs::write(&saved, from_hex(&session.replies[8].0)).unwrap();
        assert_eq!(events(&saved), session.run.events(), "{target}");
        let notes = tld().arg("report").arg(&saved).succeeds().stderr;
        assert!(!notes.contains("warning"), "{notes}");
    }
}

#[test]
fn ranges_count_from_zero_and_include_their_end() {
    let script = [
        "flood",
        "stop",
        "trace",
        "trace +200",
        "trace 10 15",
        "trace 0x10 +3",
        "trace 990",
        "tr 7 7",
        "trace 1000",
        "trace 5 4",
        "trace +0",
        "trace x",
        "trace 1 2 3",
        "frob",
        "-x",
        "save f",
        "-l",
    ];
    let session = Session::new(Target::Mps2, &["--buffer-size", "32K"], &script);
    let report = session.report();
    let all = listing(&report);
    for (command, range) in (2..).zip([0..40, 0..200, 10..16, 16..19, 990..1000, 7..8]) {
        assert_eq!(session.listing(command), all[range], "{}", script[command]);
    }
    session.assert_reply(2, "960 more: rtrace trace 40", 0);
    let errors = [
        "out of range",
        "end record before start",
        "invalid number of lines",
        "not a number: x",
        "wrong number of arguments",
        "command not found: frob",
        "unknown option: -x",
        "use dump",
    ];
    for (command, error) in (8..).zip(errors) {
        session.assert_reply(command, error, 1);
    }
    session.assert_reply(16, "resume", 0);
}

#[test]
fn a_full_buffer_says_so() {
    for (target, mode) in [(Target::Leon3, "stop"), (Target::Riscv, "overwrite")] {
        let script = ["flood", "status", "stop", "trace +1000"];
        let session = Session::new(target, &["--buffer-size", "2K", "--mode", mode], &script);
        let events = session.run.events();
        let lost = &events.iter().find(|event| event["kind"] == "lost").unwrap()["count"];
        session.assert_reply(1, "Level: 100%", 0);
        session.assert_reply(1, &format!("Lost:  {lost} (the buffer is full"), 0);
        assert_eq!(session.listing(3), listing(&session.report()));
    }
}

#[test]
fn a_huge_argument_is_cut_and_harms_nothing_after_it() {
    let session = Session::new(Target::Leon3, &[], &["huge", "work", "stop", "trace"]);
    let listed = session.listing(3);
    assert!(
        listed[0].contains("(struct huge) abcd00") && listed[0].ends_with("...)"),
        "{listed:#?}"
    );
    assert!(
        listed[1].ends_with("< weigh => (short) ff55"),
        "{listed:#?}"
    );
    assert!(
        listed[3].ends_with("< add => (int) ffffffff"),
        "{listed:#?}"
    );
}

#[test]
fn rules_add_up_on_the_running_target() {
    for target in Target::ALL {
        let script = [
            "disable *",
            "enable * --loglevel SYSTEM",
            "enable * --loglevel=trace_module",
            "work",
            "enable fbt:a* --loglevel-only 12",
            "api-disable log:",
            "work",
            "funcs",
            "enable nothing",
            "enable * --loglevel loud",
            "api-enable *",
        ];
        let session = Session::new(target, &[], &script);
        let calls = session.run.calls();
        let names: Vec<_> = calls.iter().map(|call| &call[..5]).collect();
        assert_eq!(names, ["> not", "< not", "> add", "< add"], "{target}");
        session.assert_reply(0, "3 probes disabled", 0);
        session.assert_reply(1, "no probe matches * at that level", 1);
        session.assert_reply(5, "", 1);
        session.assert_reply(7, "0: E- add\n    1: -- note  MODULE\n    2: -- weigh\n", 0);
        session.assert_reply(8, "no probe matches nothing", 1);
        session.assert_reply(9, "unknown level: loud", 1);
        session.assert_reply(10, "", 1);
    }
}

#[test]
fn start_empties_the_buffer_and_waits_for_a_trigger() {
    let script = [
        "work",
        "start",
        "trigger note",
        "stop",
        "start",
        "status",
        "work",
        "stop",
        "trace",
        "start",
        "api-trigger add",
        "work",
        "stop",
        "trace",
        "start",
        "trigger",
        "huge",
    ];
    let session = Session::new(Target::Riscv, &[], &script);
    session.assert_reply(1, "already running", 0);
    session.assert_reply(5, "Running:  yes\n  Triggered:  no\n      Level:   0%", 0);
    assert!(
        session.listing(8)[0].contains("> note("),
        "{:?}",
        session.replies
    );
    assert!(session.listing(13)[0].contains("> add((int) 00000003"));
    assert_eq!(session.run.calls()[1..], ["< weigh = -171"]);
}
