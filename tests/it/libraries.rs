//! Whole libraries: a real one against an independent count, and a very large one.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::support::{Program, Running, Target, repository};

const ZLIB_FILES: [&str; 10] = [
    "adler32", "compress", "crc32", "deflate", "inffast", "inflate", "inftrees", "trees",
    "uncompr", "zutil",
];

/// The C source that the libz-sys crate carries.
fn zlib_source() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "metadata",
        "--format-version=1",
        "--locked",
        "--manifest-path",
    ]);
    let metadata = cargo
        .arg(repository("tests/programs/zlib/Cargo.toml"))
        .succeeds();
    let metadata: Value = serde_json::from_str(&metadata.stdout).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    let package = packages
        .iter()
        .find(|package| package["name"] == "libz-sys")
        .unwrap();
    PathBuf::from(package["manifest_path"].as_str().unwrap()).with_file_name("src/zlib")
}

/// How often callgrind saw each function called.
fn callgrind_counts(program: &Program) -> BTreeMap<String, u64> {
    Command::new("valgrind")
        .current_dir(program.directory())
        .args([
            "--tool=callgrind",
            "--compress-strings=no",
            "--separate-recs=1",
            "--callgrind-out-file=counts",
        ])
        .arg(program.plain().path)
        .succeeds();
    let (mut counts, mut callee) = (BTreeMap::new(), "");
    let text = fs::read_to_string(program.directory().join("counts")).unwrap();
    for line in text.lines() {
        callee = line.strip_prefix("cfn=").unwrap_or(callee);
        if let Some(calls) = line.strip_prefix("calls=") {
            *counts.entry(callee.into()).or_default() +=
                calls.split(' ').next().unwrap().parse::<u64>().unwrap();
        }
    }
    counts
}

#[test]
fn zlib_is_traced_whole_with_the_counts_that_callgrind_gives() {
    let source = zlib_source();
    let program = Program::new(Target::Linux)
        .cflags(&["-ffunction-sections", &format!("-I{}", source.display())]);
    let objects = ZLIB_FILES.map(|name| program.compile(&source.join(name).with_extension("c")));
    Command::new("ar")
        .current_dir(program.directory())
        .args(["rcs", "libours.a"])
        .args(objects)
        .succeeds();
    let program = program.source("zlib/user.c").ldflags(&["-L.", "-lours"]);

    let run = program.trace(&["--trace", "*"]).run();
    run.assert_same_as(&program.plain().run());
    let mut traced = BTreeMap::new();
    for event in run.events().iter().filter(|event| event["kind"] == "entry") {
        *traced
            .entry(event["name"].as_str().unwrap().to_owned())
            .or_insert(0) += 1;
    }
    let symbols = Command::new("nm")
        .current_dir(program.directory())
        .arg("libours.a")
        .succeeds()
        .stdout;
    let globals: Vec<_> = symbols
        .lines()
        .filter_map(|line| Some(line.split_once(" T ")?.1))
        .collect();
    let mut counted = callgrind_counts(&program);
    for counts in [&mut traced, &mut counted] {
        counts.retain(|name, _| globals.contains(&name.as_str()));
    }
    assert!(counted.len() > 20, "{counted:?}");
    assert_eq!(traced, counted);
}

#[test]
fn two_thousand_functions_trace_link() {
    const COUNT: usize = 2000;
    let mut code = String::from("int step_0(int x) { return x; }\n");
    for index in 1..COUNT {
        writeln!(
            code,
            "int step_{index}(int x) {{ return step_{}(x) + 1; }}",
            index - 1
        )
        .unwrap();
    }
    writeln!(
        code,
        "int main(void) {{ return step_{}(1) != {COUNT}; }}",
        COUNT - 1
    )
    .unwrap();
    let program = Program::new(Target::Linux)
        .cflags(&["-O0"])
        .code("steps.c", &code);
    let run = program
        .trace(&["--trace", "step_*", "--optimize", "size"])
        .run();
    let calls = run.calls();
    assert_eq!((run.code, calls.len()), (0, 2 * COUNT));
    assert_eq!(calls[2 * COUNT - 1], "< step_1999 = 2000");
}
