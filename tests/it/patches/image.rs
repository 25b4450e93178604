//! What a patched image is to other tools, and what it costs.

use std::fs;

use super::EVERYTHING;
use crate::support::cost::Workload;
use crate::support::{Image, Program, Running, Target};

fn build_id(image: &Image) -> String {
    let notes = Target::Linux
        .tool("readelf")
        .arg("-n")
        .arg(&image.path)
        .succeeds()
        .stdout;
    notes
        .split("Build ID: ")
        .nth(1)
        .unwrap()
        .trim()
        .lines()
        .next()
        .unwrap()
        .into()
}

#[test]
fn the_same_inputs_give_the_same_image_and_other_patches_another_build_id() {
    let program = Program::new(Target::Linux)
        .source("patches/shapes.c")
        .ldflags(&["-Wl,--build-id"]);
    let [one, again, other] = ["t_e*", "t_e*", "t_s*"]
        .map(|pattern| program.trace(&["--via", "patch", "--trace", pattern]));
    assert!(fs::read(&one.path).unwrap() == fs::read(&again.path).unwrap());
    assert_ne!(build_id(&one), build_id(&other));
}

#[test]
fn a_link_that_strips_is_patched_all_the_same() {
    let program = Program::new(Target::Linux).source("patches/shapes.c");
    let image = program
        .ldflags(&["-Wl,--gc-sections,-s"])
        .trace(&["--via", "patch", "--trace", "t_many"]);
    assert_eq!(
        image.run().calls(),
        ["> t_many(1, 2, 3, 4, 5, 6, 7, 8, 9)", "< t_many = 285"]
    );
    let symbols = Target::Linux.tool("nm").arg(&image.path).outcome();
    assert!(symbols.stderr.contains("no symbols"), "{symbols:?}");
}

#[test]
fn a_landing_pad_stays_first() {
    let program = Program::new(Target::Linux)
        .cflags(&["-fcf-protection"])
        .source("patches/shapes.c");
    let image = program.trace(&EVERYTHING);
    let mut objdump = Target::Linux.tool("objdump");
    let listing = objdump
        .args(["--disassemble=t_wait", "--no-show-raw-insn"])
        .arg(&image.path)
        .succeeds()
        .stdout;
    let code: Vec<_> = listing
        .lines()
        .filter_map(|line| line.split('\t').nth(1))
        .collect();
    assert!(
        code[0] == "endbr64" && code[1].starts_with("jmp"),
        "{listing}"
    );
    let calls = image.run().calls();
    assert_eq!(
        calls.iter().filter(|call| call.contains("t_wait")).count(),
        2
    );
}

#[test]
fn a_patched_call_costs_little_on_cortex_m3() {
    // Functions that GCC folds lose their DWARF, and so would bring in routines of their own.
    let workload = Workload::new(Target::Mps2, &["-fno-ipa-icf"]);
    for flags in [["--via", "patch"], ["--optimize", "size"]] {
        let added = workload.recording(&flags).added_to(workload.plain);
        assert!(added <= 58.0, "{flags:?}: {added:.1} instructions");
    }
    let (each, _) = workload.code_bytes(&["--via", "patch"]);
    assert!(each <= 60, "{each} bytes for each function");
}
