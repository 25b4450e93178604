//! `--shim rust` gives the trace that C shims give. `signatures` tries it on random programs too.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::support::{Image, Program, Run, Running, Target};

/// The events, without what depends on how long the shims take and where they lie.
fn timeless(run: &Run) -> Vec<Value> {
    fn without_addresses(value: &mut Value) {
        match value {
            Value::String(text) if text.starts_with("0x") => text.truncate(2),
            Value::Array(items) => items.iter_mut().for_each(without_addresses),
            Value::Object(members) => members.values_mut().for_each(without_addresses),
            _ => {}
        }
    }
    let mut events = run.events();
    for event in &mut events {
        let members = event.as_object_mut().unwrap();
        members.retain(|key, _| !["time_ns", "cpu", "task", "names"].contains(&key.as_str()));
        without_addresses(event);
    }
    events
}

/// Links with each language, requires one trace, and gives the image with Rust shims.
#[track_caller]
fn compare(program: &Program, flags: &[&str]) -> Image {
    let in_c = program.trace(&[flags, &["--via", "wrap"]].concat()).run();
    let rust = ["--via", "wrap", "--shim", "rust", "-W", "kept"];
    let image = program.trace(&[flags, &rust].concat());
    let in_rust = image.run();
    in_rust.assert_same_as(&in_c);
    assert!(!in_c.events().is_empty());
    assert_eq!(timeless(&in_rust), timeless(&in_c));
    image
}

#[test]
fn values_strings_and_triggers_are_recorded_as_in_c() {
    for target in Target::ALL {
        let program = Program::new(target)
            .cflags(&["-ffunction-sections"])
            .source("cargo/values.c");
        let flags = "--trace value_* --trigger value_start --strings 8";
        let image = compare(&program, &flags.split(' ').collect::<Vec<_>>());
        let kept = |name| fs::read_to_string(program.directory().join(name)).unwrap();
        let (rust, c) = (kept("kept.rs"), kept("kept.c"));
        for name in [
            "value_small",
            "value_real",
            "value_text",
            "value_pair",
            "value_large",
        ] {
            let takes_struct = matches!(name, "value_pair" | "value_large");
            let is_rust = !(takes_struct && matches!(target, Target::Leon3 | Target::PowerPc));
            let shim = format!("__wrap_{name}(");
            assert_eq!(rust.contains(&shim), is_rust, "{target}: {name}");
            assert_eq!(c.contains(&shim), !is_rust, "{target}: {name}");
            let is_said = image.warnings.contains(name);
            assert_eq!(is_said, !is_rust, "{target}: {}", image.warnings);
        }
        let mut rustc = Command::new("rustc");
        rustc.current_dir(program.directory());
        if target == Target::Linux {
            let flags = "--edition=2024 --crate-type=lib --emit=metadata -Dwarnings kept.rs";
            rustc.args(flags.split(' ')).succeeds();
        }
    }
}

#[test]
fn what_rust_cannot_express_is_said_and_gets_a_c_shim() {
    for target in Target::FEW {
        let program = Program::new(target)
            .cflags(&["-ffunction-sections"])
            .source("functions/odd_types.c");
        let said = compare(&program, &["--trace", "odd_*"]).warnings;
        let expected = "a C shim is used for `odd_complex`: Rust has no `_Complex`";
        assert!(said.contains(expected), "{target}: {said}");
        assert!(!said.contains("odd_old"), "{target}: {said}");
    }
}

#[test]
fn jumps_and_exceptions_pass_through() {
    for target in [Target::Linux, Target::Mps2] {
        let program = Program::new(target)
            .cflags(&["-ffunction-sections"])
            .source("functions/jumps.c");
        compare(&program, &["--trace", "maybe_jump", "--trace", "finish"]);
    }
    let program = Program::new(Target::Linux)
        .compiler("g++")
        .source("functions/classes.cc");
    compare(&program, &["--trace", "fbt:\"shop::*\""]);
}
