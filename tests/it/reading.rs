//! The reading verbs as commands: ranges, pipes, terminals and output files.

mod programs;

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::support::{Program, Running, Target, repository, tld};

/// It has 249 records.
fn trace() -> PathBuf {
    repository("tests/traces/rtems-stock.bin")
}

fn read(verb: &str, arguments: &[&str]) -> Command {
    let mut command = tld();
    command.arg(verb).arg(trace()).args(arguments);
    command
}

#[test]
fn ranges_count_from_0_and_include_their_end() {
    let all = read("report", &[]).succeeds().stdout;
    let all: Vec<&str> = all.lines().collect();
    for (range, records) in [
        (&["+200"][..], 0..200),
        (&["10", "15"], 10..16),
        (&["0x10", "+2"], 16..18),
        (&["0", "0"], 0..1),
        (&["240"], 240..249),
        (&["248", "999"], 248..249),
    ] {
        let report = read("report", range).succeeds().stdout;
        assert_eq!(
            report.lines().collect::<Vec<_>>(),
            all[records],
            "{range:?}"
        );
    }
}

#[test]
fn mistakes_are_named() {
    for (arguments, message) in [
        (&["249"][..], "the trace has 249 records"),
        (&["15", "10"], "before its start"),
        (&["+0"], "a count of 0"),
        (&["+5", "9"], "nothing can follow"),
        (&["ten"], "`ten` is not"),
        (&["--match", "maloc"], "did you mean `malloc`?"),
        (&["--loglevel", "modul"], "did you mean `MODULE`?"),
        (&["--from", "2s", "--to", "1s"], "before that of --from"),
    ] {
        let error = read("report", arguments).fails();
        assert!(error.contains(message), "{arguments:?}: {error}");
    }
    assert!(
        tld()
            .args(["stats", "nowhere.tld"])
            .fails()
            .contains("cannot read `nowhere.tld`")
    );
}

#[test]
fn filters_that_leave_nothing_say_so() {
    for verb in ["report", "stats"] {
        let notes = read(verb, &["--task", "5"]).succeeds().stderr;
        assert!(
            notes.ends_with("note: no record passes the filters\n"),
            "{notes}"
        );
    }
}

#[test]
fn every_verb_takes_the_filters() {
    let filter = [
        "--match",
        "free",
        "--task",
        "0a010002",
        "--cpu",
        "0",
        "--loglevel-only",
        "function",
        "--to",
        "37ms",
    ];
    let output = |verb, arguments| read(verb, arguments).args(filter).succeeds().stdout;
    assert_eq!(output("report", &[]).lines().count(), 2);
    assert!(output("stats", &["--format", "csv"]).contains("\nfbt,free,1,0,229000,229000,"));
    assert_eq!(
        output("export", &["--format", "folded", "-o", "-"]),
        "free 229000\n"
    );
}

#[test]
fn a_closed_pipe_is_no_error_but_a_full_disk_is() {
    for (verb, arguments) in [
        ("report", &[][..]),
        ("report", &["--format", "tree"]),
        ("stats", &["--format", "csv"]),
        ("export", &["--format", "perfetto", "-o", "-"]),
    ] {
        let (_, writer) = io::pipe().unwrap();
        let usual_notes = read(verb, arguments)
            .stdout(Stdio::null())
            .succeeds()
            .stderr;
        let said = read(verb, arguments).stdout(writer).succeeds().stderr;
        assert!(said.is_empty() || said == usual_notes, "{said}");
        let error = read(verb, arguments)
            .stdout(File::create("/dev/full").unwrap())
            .fails();
        assert!(error.contains("cannot write"), "{error}");
    }
}

#[test]
fn a_descriptor_is_written_to_and_its_file_is_not_replaced() {
    let program = Program::new(Target::Linux).code(
        "main.c",
        r#"int puts(const char *); __attribute__((noipa)) int f(int a) { return a; }
           int main(void) { puts("console"); return f(0); }"#,
    );
    let image = program.trace(&["--trace", "f"]);
    let shell = |line: &str| {
        let mut shell = Command::new("sh");
        shell.current_dir(program.directory()).args(["-ec", line]);
        shell
            .env("TLD", tld().get_program())
            .env("APP", &image.path);
        shell.env("SHELL", "/bin/sh").succeeds()
    };
    let piped = shell(r#""$TLD" run "$APP" -o - | tee t.tld | "$TLD" report -"#);
    assert_eq!(
        (piped.stdout.lines().count(), &*piped.stderr),
        (2, "console\n")
    );

    shell("ln -s /dev/stdout link");
    for name in ["-", "/dev/stdout", "link", "/dev/fd/3"] {
        let export = format!(r#""$TLD" export t.tld --format folded -o {name}"#);
        let line = format!("{{ echo before; {export}; echo after; }} >log 3>&1; cat log");
        let log = shell(&line).stdout;
        assert!(
            log.starts_with("before\nf ") && log.ends_with("\nafter\n"),
            "{name}: {log}"
        );
    }
    let dump = r#""$TLD" dump "$ELF" --memory "$RAM" -o - | "$TLD" query -"#;
    let fixture = repository("tests/traces/format-1/leon3")
        .display()
        .to_string();
    let dumped = shell(&format!("ELF='{fixture}.elf' RAM='{fixture}.ram'; {dump}"));
    assert_eq!(dumped.stdout, "steps  100\n");
    assert!(!program.directory().join("-").exists());

    let screen = shell(r#"script -qc '"$TLD" run "$APP" -o -' /dev/null"#).stdout;
    assert!(screen.contains("would go to a terminal"), "{screen}");
}

#[test]
fn a_trace_can_come_through_a_pipe() {
    let mut shell = Command::new("sh");
    shell
        .args(["-c", r#"cat "$1" | "$0" report /dev/stdin"#])
        .arg(tld().get_program())
        .arg(trace());
    assert_eq!(
        shell.succeeds().stdout,
        read("report", &[]).succeeds().stdout
    );
}

#[test]
fn colour_is_only_for_a_terminal_that_wants_it() {
    let folder = tempfile::tempdir().unwrap();
    let mut damaged = fs::read(trace()).unwrap();
    damaged[5000..5200].fill(0);
    fs::write(folder.path().join("gap.bin"), damaged).unwrap();
    let is_coloured = |line: &str| {
        let mut terminal = Command::new("script");
        terminal
            .args(["-qec", line, "/dev/null"])
            .current_dir(&folder);
        terminal
            .env("TLD", tld().get_program())
            .env("TERM", "xterm")
            .env("SHELL", "/bin/sh")
            .env_remove("NO_COLOR");
        let screen = terminal.succeeds().stdout;
        assert!(screen.contains("malloc(128)"), "{screen}");
        screen.contains('\x1b')
    };
    assert!(is_coloured(r#""$TLD" report gap.bin --format tree"#));
    assert!(!is_coloured(
        r#"NO_COLOR=1 "$TLD" report gap.bin --format tree"#
    ));
    assert!(!is_coloured(r#""$TLD" report gap.bin --format tree | cat"#));
}

#[test]
fn an_export_replaces_only_an_earlier_export() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    fs::copy(trace(), at("trace")).unwrap();
    let export = |arguments: &str| {
        let mut command = tld();
        command
            .current_dir(&folder)
            .args(["export", "trace", "--format"])
            .args(arguments.split(' '));
        command
    };
    assert!(export("perfetto -o trace").fails().contains("is an input"));
    assert!(
        export("ctf -o trace")
            .fails()
            .contains("is not a CTF export")
    );
    assert!(export("ctf -o .").fails().contains("is not a CTF export"));
    assert_eq!(fs::read(at("trace")).unwrap(), fs::read(trace()).unwrap());

    export("flamegraph -o flame.svg").succeeds();
    assert!(
        export("flamegraph -o flame.svg --to 1ns")
            .fails()
            .contains("nothing to draw")
    );
    assert!(
        fs::read_to_string(at("flame.svg"))
            .unwrap()
            .contains("calloc (585,000 ns")
    );

    export("ctf -o ctf").succeeds();
    let whole = fs::read(at("ctf/cpu_0")).unwrap();
    export("ctf -o ctf --match free").succeeds();
    assert!(fs::read(at("ctf/cpu_0")).unwrap().len() < whole.len());
    assert_eq!(
        fs::read_dir(&folder).unwrap().count(),
        3,
        "something was left behind"
    );
}

#[test]
fn each_verbs_help_has_an_example() {
    for verb in ["report", "stats", "export"] {
        assert!(
            tld()
                .args([verb, "--help"])
                .succeeds()
                .stdout
                .contains(&format!("\n  tld {verb} boot.tld"))
        );
    }
}

#[test]
fn no_verb_sends_a_programs_controls_to_a_terminal() {
    let code = r#"__attribute__((noipa)) void show(const char *text) {}
        int main(void) { show("<\xc2\x9b" "2J \xe2\x80\xae \x9b \x1b[31m>"); __builtin_trap(); }"#;
    let program = Program::new(Target::Linux).code("main.c", code);
    let run = program.trace(&["--trace", "show"]).run();
    let print = "'show { print (string)arg0; @[(string)arg0] = count() }'";
    for arguments in [
        "report $T".into(),
        "report $T --format tree".into(),
        format!("query $T {print}"),
        format!("query $T {print} --format json"),
        format!("query $T {print} --format csv"),
        r#"query $T 'show { printf "<%c%c2J", 0xc2, 0x9b }'"#.into(),
        r#"report $T --match "$(printf '<\302\2332J')""#.into(),
    ] {
        let mut terminal = Command::new("script");
        terminal.args(["-qc", &format!("\"$TLD\" {arguments}"), "/dev/null"]);
        terminal
            .env("TLD", tld().get_program())
            .env("T", &run.trace);
        let screen = terminal.env("SHELL", "/bin/sh").output().unwrap().stdout;
        let screen = String::from_utf8(screen).unwrap();
        assert!(screen.contains("2J"), "{arguments}: {screen}");
        assert!(
            !screen.contains(['\x1b', '\u{9b}', '\u{202e}']),
            "{arguments}: {screen:?}"
        );
    }
}

#[test]
fn an_endless_trace_is_refused() {
    for line in [
        r#""$0" stats /dev/zero"#,
        r#"cat "$1" /dev/zero | "$0" report -"#,
    ] {
        let mut shell = Command::new("sh");
        shell.args(["-c", line]).arg(tld().get_program());
        let error = shell.arg(repository("tests/traces/linux.tld")).fails();
        assert!(error.contains("limit of 64 MiB"), "{error}");
    }
}

#[test]
fn every_verb_takes_the_filters_of_nesting() {
    let filter = [
        "--within",
        "calloc",
        "--depth",
        "2",
        "--min-duration",
        "1us",
    ];
    let output = |verb, arguments| read(verb, arguments).args(filter).succeeds().stdout;
    let tree = read("report", &["--format", "tree"]).succeeds().stdout;
    let callocs = tree.matches(" calloc(").count();
    assert!(callocs > 0 && tree.matches(" malloc(").count() > callocs);
    assert_eq!(output("report", &[]).lines().count(), 4 * callocs);
    assert!(output("stats", &["--format", "csv"]).contains(&format!("\nfbt,malloc,{callocs},")));
    let count = output("query", &["::entry { @ = count() }"]);
    assert!(count.ends_with(&format!(" {}\n", 2 * callocs)), "{count}");
    let folded = output("export", &["--format", "folded", "-o", "-"]);
    assert!(folded.lines().all(|line| line.starts_with("calloc")));
}
