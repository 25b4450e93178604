//! The exercise of RTEMS's tracing manual, on RTEMS's own fileio sample.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::{Console, Rtems, folder_from};
use crate::shell::{from_hex, listing};
use crate::support::{Running, events, repository, tld};

const INPUTS: [&str; 5] = [
    "init.o",
    "hex.o",
    "-Wl,-u,rtems_clock_get_uptime_nanoseconds",
    "-lrtemstest",
    "-Wl,--wrap=printf,--wrap=puts,--wrap=putchar",
];

/// Laid out as rtems-tld needs it.
const CONFIGURATION: &str = r#"
[tracer]
name = Shell start-up
include = rtems.ini, rtld-base.ini, rtld-trace-buffer.ini, libc-heap.ini
functions = rtems-api, rtems-posix, libc-heap, shell
options = tools
defines = calls
traces = calls
enables = calls
triggers = calls

[calls]
generator = trace-buffer-generator
define = '#define RTLD_TRACE_BUFFER_SIZE (256 << 10)'
trigger = rtems_shell_init
trace = rtems_shell_init, malloc, calloc, realloc, free
enable = rtems_shell_init, malloc, calloc, realloc, free
traces = rtems-api-semaphore, rtems-posix-mutex
enables = rtems-api-semaphore, rtems-posix-mutex

[shell]
header = '#include <rtems/shell.h>'
signatures = shell-signatures

[shell-signatures]
rtems_shell_init = rtems_status_code, const char *, size_t, rtems_task_priority, const char *, bool, bool, rtems_shell_login_check_t

[tools]
rtems-bsp = sparc/leon3
"#;

fn compile(rtems: &Rtems, source: &Path) {
    let support = source.join("testsuites/support/include");
    rtems.compile(
        &source.join("testsuites/samples/fileio/init.c"),
        &["-I", support.to_str().unwrap()],
    );
    rtems.compile(&repository("tests/programs/rtems/hex.c"), &[]);
}

fn link(rtems: &Rtems, source: &Path, flags: &[&str]) {
    compile(rtems, source);
    let paths = format!(
        "prefix = {}\nrtems-path = {}",
        rtems.tools.display(),
        rtems.bsp.display()
    );
    rtems.write("trace.ini", &format!("{CONFIGURATION}{paths}"));
    let mut command = tld();
    command
        .args(["-C", "trace.ini", "-W", "wrapper"])
        .args(flags);
    rtems.with_link_line(command, &INPUTS).succeeds();
    assert!(
        fs::read_to_string(rtems.path("wrapper.c"))
            .unwrap()
            .contains("__wrap_malloc")
    );
}

fn log_in(run: Command) -> Console {
    let mut console = Console::start(run);
    console.send("", "remaining)");
    console.send("\n", "==>");
    console.send("s\n", "login: ");
    console.send("root\n", "Password: ");
    console.send("pwd\n", "[/] # ");
    console
}

/// Saves the trace on the target, and returns what `tld report` makes of that file.
fn save_and_report(rtems: &Rtems, console: &mut Console) -> String {
    assert!(
        console
            .command("rtrace save /t.bin")
            .contains("Trace File: /t.bin")
    );
    let hex = console.command("hex /t.bin");
    fs::write(rtems.path("saved"), from_hex(&hex)).unwrap();
    let report = tld().arg("report").arg(rtems.path("saved")).succeeds();
    report.stdout
}

fn exercise(rtems: Rtems) {
    let source = folder_from("TLD_RTEMS_SOURCE");
    link(&rtems, &source, &[]);
    let mut console = log_in(rtems.run());
    let status = console.command("rtrace status");
    assert!(
        status.contains("Running:  yes\n  Triggered:  yes"),
        "{status}"
    );
    assert!(
        console
            .command("rtrace funcs")
            .contains("ET rtems_shell_init")
    );
    console.command("rtrace stop");
    let first = console.command("rtrace trace");
    let all = console.command("rtrace trace +100000");
    let all = listing(&all);
    assert_eq!(listing(&first), all[..40]);
    assert!(
        all[0].contains("0a010002 [  1/  1] > rtems_shell_init((const char*) 0x"),
        "{}",
        all[0]
    );
    assert!(all[0].contains("(rtems_task_priority) 00000064"));
    assert!(
        all.iter()
            .any(|line| line.contains("0a010003 [100/100] > malloc("))
    );
    assert_eq!(
        listing(&console.command("rtrace trace 10 15")),
        all[10..=15]
    );

    assert_eq!(listing(&save_and_report(&rtems, &mut console)), all);
    assert!(
        console
            .command("rtrace save /no/folder")
            .contains("error: cannot write /no/folder")
    );
    console.shut_down();
    assert_eq!(events(&rtems.path("app.tld")).len(), all.len());
}

#[test]
#[ignore = "needs TLD_RTEMS_PREFIX, TLD_RTEMS_SOURCE"]
fn on_a_uniprocessor_build() {
    exercise(Rtems::uniprocessor());
}

#[test]
#[ignore = "needs TLD_RTEMS_PREFIX, TLD_RTEMS_SMP_PREFIX, TLD_RTEMS_SOURCE"]
fn on_an_smp_build() {
    exercise(Rtems::smp());
}

#[test]
#[ignore = "needs TLD_RTEMS_SOURCE, rtems-tld"]
fn with_the_generator_that_rtems_tld_installs() {
    let (rtems, source) = (Rtems::uniprocessor(), folder_from("TLD_RTEMS_SOURCE"));
    let installed = rtems.tools.join("share/rtems/trace-linker");
    // Its clock, which hangs the target when rtems-tld traces it.
    link(
        &rtems,
        &source,
        &[
            "-P",
            installed.to_str().unwrap(),
            "--trace",
            "rtems_clock_get_uptime_nanoseconds",
        ],
    );
    let mut console = log_in(rtems.run_untraced("app.exe"));
    console.command("rtrace stop");
    let stock = console.command("rtrace trace +100000");
    let report = save_and_report(&rtems, &mut console);
    assert!(
        report
            .lines()
            .next()
            .unwrap()
            .contains("> rtems_shell_init(")
    );
    assert!(listing(&stock).len() > 100);
    assert_eq!(listing(&report)[1..], listing(&stock));
    console.shut_down();
}

/// What the shell answers to some work on files.
fn work_on_files(run: Command) -> Vec<String> {
    let mut console = log_in(run);
    let commands = [
        "mkdir /d",
        "cp /etc/passwd /d/a",
        "mv /d/a /d/b",
        "cat /d/b",
        "md5 /d/b",
        "mkrfs /dev/none",
        "rm /d/b",
        "cat /d/b",
        "rmdir /d",
    ];
    let replies = commands.map(|line| console.command(line));
    console.shut_down();
    replies.into()
}

#[test]
#[ignore = "needs TLD_RTEMS_PREFIX, TLD_RTEMS_SOURCE"]
fn with_every_function_traced_it_behaves_as_before() {
    let rtems = Rtems::uniprocessor();
    compile(&rtems, &folder_from("TLD_RTEMS_SOURCE"));
    // `.text` holds the constants too. The tables that `rtrace` prints and saves from are left out.
    let code_bytes = || {
        let tool = |name: &str, flags: &str| {
            let mut tool = Command::new(rtems.tools.join(format!("bin/sparc-rtems6-{name}")));
            let tool = tool.args(flags.split(' ')).arg(rtems.path("app.exe"));
            tool.succeeds().stdout
        };
        let number =
            |line: &str| -> u64 { line.split_whitespace().nth(1).unwrap().parse().unwrap() };
        let (sections, symbols) = (tool("size", "-A"), tool("nm", "-S -t d"));
        let text = sections.lines().find(|line| line.starts_with(".text "));
        let names = [" tld_schema", " tld_probes", " tld_fields"];
        let tables = symbols
            .lines()
            .filter(|line| names.iter().any(|name| line.ends_with(name)));
        number(text.unwrap()) - tables.map(number).sum::<u64>()
    };
    rtems.link(&[], &INPUTS).env("TLD_DISABLE", "1").succeeds();
    let (plain, plain_bytes) = (work_on_files(rtems.run_untraced("app.exe")), code_bytes());
    assert!(plain[3].starts_with("root:"), "{plain:?}");

    let flags = ["--trace", "*", "--buffer-size", "1M"];
    rtems.link(&flags, &INPUTS).succeeds();
    assert_eq!(work_on_files(rtems.run()), plain);
    let bytes = code_bytes();
    assert!(bytes < plain_bytes * 3 / 2, "{plain_bytes} to {bytes}");
    let events = events(&rtems.path("app.tld"));
    let has = |name: &str, kind: &str| {
        events
            .iter()
            .any(|event| event["name"] == name && event["kind"] == kind)
    };
    assert!(has("rtems_shell_main_shutdown", "entry") && has("_Thread_Do_dispatch", "exit"));
}
