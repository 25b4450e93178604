//! USDT both ways: our probes in other tools, and other programs' probes in ours.

use std::path::Path;
use std::process::Command;

use super::{list, program, server};
use crate::support::{Program, Running, Target};

/// Runs to a probe, and then through `commands`. Gives the two numbers that `values` has there.
pub fn gdb(image: &Path, probe: &str, commands: &[&str], values: &str) -> String {
    let (stop, print) = (
        format!("break -probe-stap {probe}"),
        format!("printf \"values: %ld %ld\\n\", {values}"),
    );
    let script = [
        &["set debuginfod enabled off", &stop, "run"],
        commands,
        &[&print],
    ]
    .concat();
    let mut gdb = Command::new("gdb-multiarch");
    gdb.args(["-nx", "-batch"])
        .args(script.iter().flat_map(|line| ["-ex", line]));
    let said = gdb.arg(image).succeeds().stdout;
    let found = said.lines().find_map(|line| line.strip_prefix("values: "));
    found.unwrap_or_else(|| panic!("{said}")).into()
}

#[test]
fn gdb_stops_at_a_probe_with_its_arguments() {
    let plain = server(Target::Linux)
        .ldflags(&["-fuse-ld=lld", "-Wl,--gc-sections"])
        .plain();
    let traced = server(Target::Linux).trace(&["--trace", "milestone_*"]);
    for image in [&plain, &traced] {
        let arguments = "$_probe_arg0, $_probe_arg1";
        assert_eq!(gdb(&image.path, "http:refused", &[], arguments), "4 400");
        assert_eq!(
            gdb(
                &image.path,
                "http:milestone_finish",
                &["continue"],
                arguments
            ),
            "1 200"
        );
    }
    let types = program(Target::Linux)
        .compiler("clang")
        .source("probes/types.c")
        .plain();
    assert_eq!(
        gdb(
            &types.path,
            "demo:twelve",
            &[],
            "$_probe_arg0, $_probe_arg5"
        ),
        "-8 4000000000"
    );
}

#[test]
fn readelf_lists_the_probes() {
    let image = server(Target::Linux).trace(&[]);
    let notes = Command::new("readelf")
        .arg("-n")
        .arg(&image.path)
        .succeeds()
        .stdout;
    assert!(
        notes.contains("Provider: http\n    Name: milestone_start\n"),
        "{notes}"
    );
}

#[test]
#[ignore = "needs root"]
fn bpftrace_lists_the_probes() {
    let image = server(Target::Linux).trace(&[]);
    let pattern = format!("usdt:{}:http:milestone_*", image.path.display());
    let listed = Command::new("bpftrace").args(["-l", &pattern]).outcome();
    let names: Vec<_> = listed
        .stdout
        .lines()
        .filter_map(|line| line.split("milestone_").nth(1))
        .collect();
    assert_eq!(
        names,
        ["cache_lookup", "fetch", "finish", "read_header", "start"],
        "{listed:?}"
    );
}

#[test]
fn source_written_for_systemtap_records_unchanged() {
    for target in Target::ALL {
        let run = program(target)
            .source("probes/dtrace.c")
            .trace(&["--trace", "legacy:*"])
            .run();
        let many = "* many(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12)";
        assert_eq!(
            run.calls(),
            ["* begin()", "* read__done(-3, 512)", many, "* any(512)"],
            "{target}"
        );
    }
}

#[test]
fn the_notes_of_systemtaps_own_header_are_listed() {
    let image = Program::new(Target::Linux)
        .source("probes/dtrace.c")
        .ldflags(&["-s"])
        .plain();
    let lines = list(&image.path, &["--match", "legacy:read*"]);
    let row = "no legacy:read__done DEFAULT read__done(int32_t, uint32_t) // USDT only";
    assert!(
        matches!(&lines[..], [line] if line.starts_with(row)),
        "{lines:?}"
    );
}

/// `probes/guarded.c`, with the header and the semaphores that `dtrace` makes for it.
fn guarded(target: Target) -> Program {
    let provider = "provider app {\n  probe start(int id);\n  probe done(int id);\n};\n";
    let program = program(target).file("app.d", provider);
    for (mode, output) in [("-h", "app.h"), ("-G", "app.o")] {
        Command::new("dtrace")
            .current_dir(program.directory())
            .env("CC", target.compiler())
            .env("CFLAGS", target.cflags().join(" ") + " -Iinclude")
            .args([mode, "-s", "app.d", "-o", output])
            .succeeds();
    }
    let program = program.cflags(&["-I."]).source("probes/guarded.c");
    program.ldflags(&["app.o", "-Wl,--gc-sections"])
}

#[test]
fn a_semaphore_is_raised_while_its_probe_is_selected() {
    for target in Target::FEW {
        let program = guarded(target).file("count.d", "app:start { @n = count() }");
        let image = program.trace(&["--trace", "app:start"]);
        let run = image.run();
        let calls = ["* start(0)", "* start(1)", "* done(1)", "* start(2)"];
        assert_eq!(run.calls(), calls, "{target}");
        assert_eq!((run.code, &*image.warnings), (4, ""), "{target}");
        let run = program.trace(&["--script", "count.d"]).run();
        assert_eq!(run.read("query").succeeds().stdout, "n  3\n", "{target}");
    }
    let image = guarded(Target::Linux).trace(&["--trace", "app:start"]);
    let mut run = image.run_command(&[]);
    assert_eq!(run.env("TLD_SELECT", "disable *").outcome().code, 1);
}

#[test]
fn a_semaphore_beside_its_probe_is_raised_or_the_link_says_so() {
    let source = "#define _SDT_HAS_SEMAPHORES 1\n#include <sys/sdt.h>\n\
                  unsigned short app_up_semaphore;\n\
                  int main(void) { if (app_up_semaphore) DTRACE_PROBE(app, up); return 0; }\n";
    for flags in [&[][..], &["-flto"]] {
        let linux = program(Target::Linux).cflags(flags).code("up.c", source);
        assert_eq!(linux.trace(&["--trace", "up"]).run().calls(), ["* up()"]);
    }
    let board = program(Target::Mps2).code("up.c", source);
    let said = board.trace(&["--trace", "up"]).warnings;
    assert!(said.contains("cannot raise `app_up_semaphore`"), "{said}");
}
