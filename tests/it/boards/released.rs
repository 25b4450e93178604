//! Every kind of dump of firmware that an earlier release linked.

use std::fs;
use std::io::{BufRead, BufReader};

use super::gdb::Board;
use crate::support::{Running, Target, repository, tld};

#[test]
fn firmware_that_records_in_format_1_can_still_be_dumped() {
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("dumped.tld");
    for target in [Target::Leon3, Target::Mps2, Target::Riscv] {
        let file = |ending| repository(&format!("tests/traces/format-1/{target}.{ending}"));
        let mut board = Board::boot(target, &file("elf"), &["-icount", "shift=0,sleep=off"]);
        let mut console = BufReader::new(board.qemu.stdout.as_mut().unwrap()).lines();
        assert!(console.any(|line| line.unwrap() == "waiting"));

        for (way, source) in [
            ("--log", file("log")),
            ("--memory", file("ram")),
            ("--gdb", board.server.to_string().into()),
        ] {
            let mut dump = tld();
            dump.arg("dump").arg(file("elf")).arg("-o").arg(&trace);
            assert_eq!(dump.arg(way).arg(source).succeeds().stderr, "");
            let read = |verb: &[&str]| tld().args(verb).arg(&trace).succeeds();
            let report = read(&["report", "--format", "json"]);
            let expected = fs::read_to_string(file("jsonl")).unwrap();
            assert_eq!(report.stdout, expected, "{target} {way}");
            assert!(!report.stderr.contains("warning"), "{}", report.stderr);
            assert_eq!(read(&["query"]).stdout, "steps  100\n", "{target} {way}");
        }
    }
}
