//! Instructions and bytes on bare boards, beside barectf.

use std::fs;
use std::process::Command;

use crate::support::cost::{
    BOARDS, CALLS, FEW_CALLS, Footprint, Reading, Workload, after_a_change,
};
use crate::support::{Program, Running, Target, repository, tld};
use crate::{heading, row};

const WAYS: [(&str, &[&str]); 3] = [
    ("tld", &[]),
    ("tld, small shims", &["--via", "wrap", "--optimize", "size"]),
    ("tld --via patch", &["--via", "patch"]),
];

const COUNTING: &str = ":f:entry { @calls[arg1] = count() }";

pub fn run() {
    for target in BOARDS {
        heading(target.name());
        let workload = Workload::new(target, &[]);
        let added = |what: &str, reading: Reading| {
            row(
                what,
                reading.added_to(workload.plain),
                "instructions a call",
            )
        };
        added("tld", workload.recording(&[]));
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
        row("tld_drain_binary", wire_bytes(target), "bytes a call");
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
            stated_stack(&workload, name, flags);
        }
        if matches!(target, Target::Mps2 | Target::Riscv) {
            masked_stretches(&Workload::new(target, &FEW_CALLS));
            barectf(target, workload);
        }
    }
    in_a_task();
}

fn masked_stretches(workload: &Workload) {
    let stretches = workload.masked_stretches(&[]);
    for (what, steps) in [
        ("usually", stretches[stretches.len() / 2]),
        ("at the longest", stretches[stretches.len() - 1]),
    ] {
        let what = format!("tld, interrupts masked {what}");
        row(&what, steps as f64, "instructions");
    }
}

/// What a call takes in packets, with their framing and checksums.
fn wire_bytes(target: Target) -> f64 {
    let include = repository("trace-buffer/include");
    let program = Program::new(target).cflags(&["-I", include.to_str().unwrap(), "-DONLY_PACKETS"]);
    let image = (program.source("boards/packets.c")).trace(&["--trace", "f", "--mode", "stream"]);
    let sent = tld().arg("run").arg(&image.path).output().unwrap();
    sent.stdout.len() as f64 / CALLS as f64
}

fn stated_stack(workload: &Workload, name: &str, flags: &[&str]) {
    let stack = Footprint::of(&workload.trace(flags)).stack;
    row(&format!("{name}, most stack"), stack as f64, "bytes");
}

fn in_a_task() {
    heading("mps2-an385, in a task of FreeRTOS");
    let workload = Workload::in_task(&[]);
    for (name, flags) in WAYS {
        let added = workload.recording(flags).added_to(workload.plain);
        row(name, added, "instructions a call");
        stated_stack(&workload, name, flags);
    }
    row("tld, buffer", workload.buffer_bytes(), "bytes a call");
    stated_stack(
        &Workload::in_task(&["-DSAYING"]),
        "tld --strings 1024",
        &["--trace", "say", "--strings", "1024"],
    );
    fs::write(workload.program.directory().join("count.d"), COUNTING).unwrap();
    stated_stack(&workload, "tld --script", &["--script", "count.d"]);
    masked_stretches(&Workload::in_task(&FEW_CALLS));
    for (what, define) in [
        ("a switch", "-DSWITCHING"),
        ("an interrupt", "-DINTERRUPTING"),
    ] {
        let workload = Workload::in_task(&[define]);
        let added = workload.recording(&[]).added_to(workload.plain);
        row(
            &format!("tld, each call after {what}"),
            added,
            "instructions a call",
        );
        let workload = Workload::in_task(&[define, FEW_CALLS[0], FEW_CALLS[1]]);
        let masked = after_a_change(&workload.masked_stretches(&[]));
        row(
            &format!("tld, first record after {what}"),
            masked as f64,
            "instructions masked",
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
