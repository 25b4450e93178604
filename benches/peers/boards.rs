//! Instructions and bytes on bare boards, beside barectf.

use std::collections::HashSet;
use std::fs;
use std::process::Command;

use crate::support::cost::{CALLS, Reading, Workload};
use crate::support::{Running, Target, repository};
use crate::{heading, row};

const WAYS: [(&str, &[&str]); 3] = [
    ("tld", &[]),
    ("tld, small shims", &["--via", "wrap", "--optimize", "size"]),
    ("tld --via patch", &["--via", "patch"]),
];

pub fn run() {
    for target in [Target::Mps2, Target::Riscv, Target::Leon3] {
        heading(target.name());
        let workload = Workload::new(target, &[]);
        let added = |what: &str, reading: Reading| {
            row(
                what,
                reading.added_to(workload.plain),
                "instructions a call",
            )
        };
        let recording = workload.recording(&[]);
        added("tld", recording);
        added("tld, not recording", workload.idle());
        let waiting = ["--via", "patch", "--trace", "f,never", "--trigger", "never"];
        added(
            "tld --via patch, not recording",
            Reading::parse(&workload.program.trace(&waiting).run().console),
        );
        for (name, flags) in &WAYS[1..] {
            added(name, workload.recording(flags));
        }
        added(
            "tld --via patch, as a trigger",
            workload.recording(&["--via", "patch", "--trigger", "f", "--mode", "overwrite"]),
        );
        added("tld --shim rust", workload.recording(&["--shim", "rust"]));
        let same = Workload::new(target, &["-DSAME_OBJECT"]);
        row(
            "tld, a call within one object",
            same.recording(&[]).added_to(same.plain),
            "instructions a call",
        );
        row("tld, buffer", workload.buffer_bytes(), "bytes a call");
        // Functions that GCC folds lose their DWARF, which changes what their patches record.
        let unfolded = Workload::new(target, &["-fno-ipa-icf"]);
        for (name, flags) in WAYS {
            let (each, fixed) = unfolded.code_bytes(flags);
            row(
                &format!("{name}, code for each function"),
                each as f64,
                "bytes",
            );
            row(&format!("{name}, fixed code"), fixed as f64, "bytes");
        }
        // On SPARC the register windows decide when the stack is written.
        if target != Target::Leon3 {
            row(
                "tld, deepest added stack",
                (recording.stack - workload.plain.stack) as f64,
                "bytes",
            );
            masked_stretches(target);
            barectf(target, workload);
        }
    }
}

/// Counts the instructions from masking to unmasking, in QEMU's log of every instruction.
fn masked_stretches(target: Target) {
    let workload = Workload::new(target, &["-DCALLS=300", "-DWARM_UP=1"]);
    let image = workload.program.trace(&["--trace", "f"]);
    let listing = target
        .tool("objdump")
        .arg("-d")
        .arg(&image.path)
        .succeeds()
        .stdout;
    let addresses = |marks: [&str; 2]| -> HashSet<u64> {
        let lines = listing
            .lines()
            .filter(|line| marks.iter().any(|mark| line.contains(mark)));
        lines
            .filter_map(|line| u64::from_str_radix(line.split(':').next()?.trim(), 16).ok())
            .collect()
    };
    let (masks, unmasks) = (
        addresses(["cpsid", "csrrc\tt3,mstatus"]),
        addresses(["msr\tPRIMASK", "csrs\tmstatus,t3"]),
    );
    image.run_with(&["--qemu", "-singlestep -d exec,nochain -D steps.log"]);

    let log = fs::read_to_string(workload.program.directory().join("steps.log")).unwrap();
    let mut steps: Vec<u64> = log
        .lines()
        .filter_map(|line| u64::from_str_radix(line.split('/').nth(1)?, 16).ok())
        .collect();
    // QEMU starts an instruction again when it finds that it touches a device.
    steps.dedup();
    let (mut stretches, mut start) = (Vec::new(), None);
    for (step, address) in steps.iter().enumerate() {
        if masks.contains(address) {
            start = Some(step);
        } else if unmasks.contains(address) {
            stretches.extend(start.take().map(|start| step - start));
        }
    }
    assert!(stretches.len() >= 600, "the log does not show every record");
    for (what, steps) in [
        ("usually", stretches.iter().min()),
        ("at a change of block", stretches[1..].iter().max()),
        ("at the first record", stretches.first()),
    ] {
        row(
            &format!("tld, interrupts masked {what}"),
            *steps.unwrap() as f64,
            "instructions",
        );
    }
}

fn barectf(target: Target, Workload { program, plain, .. }: Workload) {
    let mut generate = Command::new("barectf");
    generate
        .current_dir(program.directory())
        .arg("generate")
        .arg(repository("benches/peers/barectf.yaml"))
        .succeeds();
    let shim = fs::read_to_string(repository("benches/peers/barectf-shim.c")).unwrap();
    let tracer = fs::read_to_string(program.directory().join("barectf.c")).unwrap();
    // In one file, the compiler can inline the tracer into the shim.
    let program = program
        .code("peer.c", &format!("{tracer}\n{shim}"))
        .ldflags(&["-Wl,--wrap=f,--wrap=main"]);
    let console = program.plain().run().console;
    let packets: u64 = console
        .split_whitespace()
        .skip_while(|word| *word != "packets")
        .nth(1)
        .unwrap()
        .parse()
        .unwrap();
    assert!(
        console.contains("discarded 0") && packets * 2048 > CALLS * 28,
        "barectf did not record on {target}: {console}"
    );
    row(
        "barectf",
        Reading::parse(&console).added_to(plain),
        "instructions a call",
    );
}
