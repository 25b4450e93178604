//! examples/fileio, built by its own Makefile and CMakeLists.txt.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::{Running, Target, calls, events, repository, tld};

const TLD: &str = env!("CARGO_BIN_EXE_tld");

/// Rebuilds the console from a trace: each result, and the disk's digest of its requests.
fn retell(events: &[Value]) -> String {
    let (mut text, mut requests, mut digest) = (String::new(), 0, 0u32);
    for event in events {
        let argument = |index: usize| event["args"][index].as_u64().unwrap_or(0) as u32;
        match (
            event["kind"].as_str().unwrap(),
            event["name"].as_str().unwrap(),
        ) {
            ("exit", name) if name.starts_with("lfs_") => {
                text += &format!("{name} = {}\n", event["ret"])
            }
            ("entry", "ramdisk_read" | "ramdisk_program" | "ramdisk_erase") => {
                requests += 1;
                let mix = |digest: u32, value| digest.wrapping_mul(31).wrapping_add(value);
                digest = [1, 2, 4].map(argument).into_iter().fold(digest, mix);
            }
            _ => {}
        }
    }
    text + &format!("read \"nominal\" in {requests} disk requests, digest {digest:08x}\n")
}

#[track_caller]
fn assert_tells_the_truth(trace: &Path, console: &str) {
    let events = events(trace);
    assert_eq!(retell(&events), console);
    assert_eq!(events[0]["name"], "lfs_mount");
    let entry = |name| events.iter().find(|event| event["name"] == name).unwrap();
    let text = tld().arg("report").arg(trace).succeeds().stdout;
    assert!(text.contains(r#" "flight.log", (int) 00000103)"#), "{text}");
    for bytes in [r#"[size]="all systems nominal"}"#, r#"[retval]="nominal"}"#] {
        assert!(text.contains(bytes), "{text}");
    }
    assert_eq!(entry("lfs_file_seek")["args"][2], -7);
    let calls = calls(&events);
    let allocated = calls
        .iter()
        .filter_map(|call| call.strip_prefix("< malloc = "));
    let freed = allocated.filter(|address| calls.contains(&format!("> free({address})")));
    assert_eq!(freed.count(), 4);
}

#[test]
fn make_traces_littlefs_on_every_target_with_one_variable() {
    for target in Target::ALL {
        let build = tempfile::tempdir().unwrap();
        let config = build.path().join("trace.ini");
        fs::copy(repository("examples/fileio/fileio-trace.ini"), &config).unwrap();
        let make = |words: &[&str]| {
            let mut make = Command::new("make");
            make.current_dir(repository("examples/fileio"))
                .args(words)
                .env("TLD", TLD);
            make.env("BOARD", target.name())
                .env("BUILD", build.path())
                .succeeds()
                .stdout
        };
        let trace = format!("TRACE={}", config.display());

        let plain = make(&["--silent", "run"]);
        assert_eq!(
            make(&[&trace]).lines().count(),
            1,
            "only the link is repeated"
        );
        assert_eq!(make(&["--silent", &trace, "run"]), plain, "{target}");
        assert_tells_the_truth(&build.path().join("fileio.tld"), &plain);

        assert!(!make(&[&trace]).contains(TLD));
        let edited = format!("--what-if={}", config.display());
        assert!(make(&[&trace, &edited, "--dry-run"]).contains("--dependency-file"));
        assert!(make(&[]).contains("-o "), "a plain link comes back");
    }
}

/// A toolchain file such as firmware has, which here also brings the start-up code.
fn toolchain_file(target: Target) -> String {
    let startup = target.startup();
    let startup = startup.iter().map(|object| object.display().to_string());
    format!(
        "set(CMAKE_SYSTEM_NAME Generic)\nset(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)\n\
         set(CMAKE_C_COMPILER {})\nset(CMAKE_C_FLAGS_INIT \"{}\")\n\
         set(CMAKE_EXE_LINKER_FLAGS_INIT \"{} {}\")\n",
        target.compiler(),
        target.cflags().join(" "),
        target.ldflags().join(" "),
        startup.collect::<Vec<_>>().join(" ")
    )
}

#[test]
fn cmake_traces_littlefs_with_one_variable() {
    for target in [Target::Linux, Target::Mps2, Target::Riscv] {
        let folder = tempfile::tempdir().unwrap();
        let [build, config, toolchain, trace] =
            ["a b", "my trace.ini", "board.cmake", "fileio.tld"]
                .map(|name| folder.path().join(name));
        let text = fs::read_to_string(repository("examples/fileio/fileio-trace.ini")).unwrap();
        let text = format!("{text}[tracer]\nboard = {target}\n");
        fs::write(&config, &text).unwrap();
        let mut cmake = Command::new("cmake");
        cmake.arg("-S").arg(repository("examples/fileio"));
        if target != Target::Linux {
            fs::write(&toolchain, toolchain_file(target)).unwrap();
            cmake.arg("--toolchain").arg(&toolchain);
        }
        cmake
            .arg("-B")
            .arg(&build)
            .arg(format!("-DTLD={TLD}"))
            .arg(format!("-DTRACE={}", config.display()))
            .succeeds();
        let build_and_run = || {
            Command::new("cmake").arg("--build").arg(&build).succeeds();
            let mut run = tld();
            run.arg("run").arg(build.join("fileio"));
            run.arg("-o").arg(&trace).succeeds().stdout
        };
        assert_tells_the_truth(&trace, &build_and_run());

        let edited = text.replace("trigger = lfs_mount", "trigger = lfs_remove");
        fs::write(&config, edited).unwrap();
        build_and_run();
        assert_eq!(events(&trace)[0]["name"], "lfs_remove");
    }
}
