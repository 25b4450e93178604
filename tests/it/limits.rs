//! Each limit that the manual states for typed input is refused clearly, under caps on memory and CPU time.

use std::fs;
use std::process::Command;

use crate::support::{Program, Running, Target};

const MAIN: &str = "int f(int a) { return a; }\nint main(void) { return 0; }";

/// Requires that `tld` fails with a short message that has `reason` in it.
#[track_caller]
fn assert_refused(program: &Program, flags: &[&str], reason: &str) {
    let link = program.trace_command(flags, "refused.elf");
    let said = Command::new("sh")
        .current_dir(program.directory())
        .args(["-c", r#"ulimit -d 500000; ulimit -t 60; exec "$@""#, "sh"])
        .arg(link.get_program())
        .args(link.get_args())
        .fails();
    assert!(
        said.contains(reason) && said.len() < 2000,
        "{flags:?}: {said}"
    );
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

#[test]
fn configurations() {
    let program = Program::new(Target::Linux).code("main.c", MAIN);
    let write = |name: String, text: &str| fs::write(program.directory().join(name), text).unwrap();
    let comments = lines(70, |_| ";".repeat(50_000));
    for number in 0..1100 {
        write(format!("wide{number}.ini"), "");
    }
    for number in 0..70 {
        let include = format!("[includes]\ninclude = deep{}.ini", number + 1);
        write(format!("deep{number}.ini"), &include);
    }
    for number in 0..6 {
        write(format!("large{number}.ini"), &comments);
    }
    let includes =
        |stem: &str, count| lines(count, |number| format!("include = {stem}{number}.ini"));
    let chain = lines(70, |number| format!("traces = s{number}\n[s{number}]"));
    let shared = format!(
        "signatures = {}\n[s]\nf = {}",
        "s,".repeat(500),
        "x".repeat(60_000)
    );
    for (text, reason) in [
        ("include = /dev/zero".into(), "limit of 4 MiB"),
        (includes("wide", 1100), "limit of 1024 files"),
        (includes("large", 6), "limit of 16 MiB"),
        (
            includes("deep", 1),
            "includes nest deeper than the limit of 64",
        ),
        (chain, "sections nest deeper than the limit of 64"),
        (shared, "limit of 16 MiB"),
        (
            format!("trace = {}", "f,".repeat(40_000)),
            "limit of 65536 bytes",
        ),
    ] {
        write("t.ini".into(), &format!("[tracer]\n{text}"));
        assert_refused(&program, &["-C", "t.ini"], reason);
    }
    write("t.toml".into(), &format!("trace = {}", "[".repeat(100_000)));
    assert_refused(&program, &["-C", "t.toml"], "t.toml:1");
}

#[test]
fn endless_files() {
    let program = Program::new(Target::Linux).code("main.c", MAIN);
    for flag in ["-C", "--script"] {
        assert_refused(&program, &[flag, "/dev/zero"], "limit of 4 MiB");
    }
    for verb in ["run", "list"] {
        let said = program.tld(&[verb, "/dev/zero"]).fails();
        assert!(said.contains("`/dev/zero`"), "{said}");
    }
    let traced = program.trace(&["--trace", "f"]);
    let mut dump = program.tld(&["dump", "--memory", "/dev/zero", "-o", "t.tld"]);
    let said = dump.arg(traced.path).fails();
    assert!(said.contains("limit of 64 MiB"), "{said}");
    let program = program.ldflags(&["@/dev/zero"]);
    assert_refused(&program, &["--trace", "f"], "limit of 64 MiB");
}

#[test]
fn scripts() {
    let program = Program::new(Target::Linux).code("main.c", MAIN);
    for (body, reason) in [
        ("print 1;".repeat(40_000), "limit of 256 KiB"),
        ("(".repeat(100_000), "more than 200 deep"),
        ("if 1 {".repeat(40_000), "more than 200 deep"),
        (
            lines(257, |number| format!("v{number} = 1;")),
            "at most 256 variables",
        ),
        ("@a[1, 2, 3, 4, 5, 6, 7, 8, 9] = 1".into(), "at most 8 keys"),
        (r#"printf "%4097d", 1"#.into(), "at most 4096"),
        (format!("s = \"{}\"", "x".repeat(1030)), "over 1024 bytes"),
        (
            lines(256, |number| format!("@t{number}[a] = std(a);")),
            "16 MiB",
        ),
    ] {
        fs::write(program.directory().join("s.d"), format!("f {{ {body} }}")).unwrap();
        assert_refused(&program, &["--script", "s.d"], reason);
    }
}

#[test]
fn the_recorder() {
    let program = Program::new(Target::Mps2).code("main.c", MAIN);
    for (flags, reason) in [
        (&["--buffer-size", "1023"][..], "from 1K to 1G"),
        (&["--buffer-size", "1025M"], "from 1K to 1G"),
        (&["--buffer-size", "600M", "--cpus", "2"], "1G together"),
        (&["--cpus", "257"], "from 1 to 256"),
        (&["--strings", "1025"], "1024 at most"),
    ] {
        assert_refused(&program, &[&["--trace", "f"], flags].concat(), reason);
    }
}

#[test]
fn probes() {
    // What `TLD_PROBE` would leave in an object. The compiler takes minutes over so many.
    let site = |number| format!(r#".asciz "types", "app", "p{number}", "1", "6""#);
    let sites = format!(".section .tld.probes, \"\"\n{}", lines(32_761, site));
    let program = Program::new(Target::Mps2).code("main.c", MAIN);
    assert_refused(&program.code("sites.s", &sites), &[], "at most 32760");
}
