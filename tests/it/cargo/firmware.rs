//! `cortex-m-rt` firmware under QEMU.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::build_script::{CALLS, SUM, dependencies};
use super::{CORTEX_M, HOST, Package, assert_says, from_manual, read, target_folder};
use crate::support::{Running, calls, events, repository, tld};

/// Where the target is not installed, cargo builds its `core`.
fn cargo_for(target: &str, package: &Package, arguments: &str) -> Command {
    let mut rustc = Command::new("rustc");
    rustc.args(["--print=target-libdir", "--target", target]);
    let mut cargo = package.cargo(arguments);
    if !Path::new(rustc.succeeds().stdout.trim_end()).exists() {
        cargo.env("RUSTC_BOOTSTRAP", "1");
        cargo.env("CARGO_UNSTABLE_BUILD_STD", "core");
    }
    cargo
}

pub fn cargo(package: &Package, arguments: &str) -> Command {
    cargo_for(CORTEX_M, package, arguments)
}

#[test]
fn risc_v_firmware_is_traced_with_shims_in_either_language() {
    const TARGET: &str = "riscv32imac-unknown-none-elf";
    let package = Package::new("hart", "");
    let config = from_manual(HOST).replace(HOST, TARGET);
    let script = "fn main() {\n\
                  cc::Build::new().file(\"sum.c\").compile(\"sum\");\n\
                  println!(\"cargo::rustc-link-arg=-TREPOSITORY/targets/riscv32-virt/link.ld\"); }";
    package
        .write(
            ".cargo/config.toml",
            &format!("build.target = \"{TARGET}\"\n{config}"),
        )
        .write("build.rs", script)
        .write("sum.c", SUM)
        .write("src/main.rs", &read("tests/programs/cargo/riscv.rs"));
    for shim in ["c", "rust"] {
        package.manifest(&format!(
            "[build-dependencies]\ncc = \"1\"\n[package.metadata.tld]\n\
             board = \"riscv32-virt\"\ntrace = [\"sum_*\", \"halve\"]\nshim = \"{shim}\""
        ));
        let run = cargo_for(TARGET, &package, "run").outcome();
        assert_eq!(run.code, 6, "{run:?}");
        let own = ["> halve(8589934592)", "< halve = 1"];
        assert_eq!(package.calls(), [&own[..], &CALLS].concat(), "{shim}");
    }
}

#[test]
fn the_littlefs_example_takes_interrupts() {
    let package = Package::example("boot-counter", "cargo-firmware");
    let run = "run --example boot-counter";
    // Unlike a profile, these flags leave the build of bindgen as it is.
    let flags = r#"["-Copt-level=3","-Clto","-Cembed-bitcode=yes"]"#;
    let optimised = format!("--config target.{CORTEX_M}.rustflags={flags}");
    for arguments in [run.into(), format!("{run} {optimised}")] {
        let console = cargo(&package, &arguments).succeeds().stdout;
        let ticks = console.strip_prefix("boot 1\nboot 2\nboot 3\n").unwrap();
        let ticks: usize = ticks.strip_suffix(" ticks\n").unwrap().parse().unwrap();
        assert!(ticks > 0);

        let events = events(&package.path("trace.tld"));
        let count = |kind: &str, name: &str| {
            let all = events.iter();
            all.filter(|event| event["kind"] == kind && event["name"] == name)
                .count()
        };
        assert_eq!(count("entry", "lfs_format"), 1);
        assert_eq!(count("exit", "lfs_file_write"), 3);
        assert_eq!(count("exit", "on_tick"), ticks);
        assert!(count("exit", "ramdisk_prog") > 3);
        for event in &events {
            assert_ne!(event["kind"], "lost");
            assert_eq!(event["irq"], event["name"] == "on_tick", "{event}");
        }
    }
}

const RUNTIME: &str = r#"
[dependencies]
cortex-m-rt = "0.7"
cortex-m-semihosting = "0.6"
critical-section = { version = "1", features = ["restore-state-bool"] }
trace-buffer = { path = "REPOSITORY/trace-buffer", features = ["critical-section"] }
[features]
port = []
"#;

/// The trace that the firmware prints by itself.
fn printed_calls(package: &Package) -> Vec<String> {
    let program = target_folder().join(CORTEX_M).join("debug/ported");
    let console = tld().arg("run").arg(&program).succeeds().stdout;
    fs::write(package.path("console.log"), console).unwrap();
    let mut dump = tld();
    dump.current_dir(package.path("")).arg("dump").arg(program);
    dump.args(["--log", "console.log", "-o", "log.tld"])
        .succeeds();
    calls(&events(&package.path("log.tld")))
}

#[test]
fn a_build_script_traces_firmware_with_its_own_masking_or_port() {
    let package = Package::new("ported", &(dependencies() + RUNTIME));
    let board = read("targets/mps2-an385/board.toml");
    let simulator = &board[board.find("[simulator]").unwrap()..];
    let metadata = |board: &str, shim: &str| {
        let table = format!("[package.metadata.tld]\nboard = \"{board}\"\nshim = \"{shim}\"\n");
        package.manifest(&(dependencies() + RUNTIME + &table));
    };
    package
        .write("own.toml", &(from_manual("tld_port_clock") + simulator))
        .write("memory.x", &read("examples/cargo-firmware/memory.x"))
        .write("build.rs", &from_manual("fn main()"))
        .write("src/sum.c", SUM)
        .write("src/main.rs", &read("tests/programs/cargo/ported.rs"));
    let config = read("examples/cargo-firmware/.cargo/config.toml");
    package.write(
        ".cargo/config.toml",
        &config.replace("linker = \"tld\"", ""),
    );

    metadata("mps2-an385", "c");
    let console = cargo(&package, "run").succeeds().stdout;
    assert_says(&console, "6, entered critical sections: true");
    assert_eq!(package.calls(), CALLS);
    assert_eq!(printed_calls(&package), CALLS);

    metadata("own.toml", "rust");
    let console = cargo(&package, "run --features port").succeeds().stdout;
    assert_says(&console, "6, entered critical sections: false");
    assert_eq!(package.calls(), CALLS);
    assert_eq!(printed_calls(&package), CALLS);
    let events = events(&package.path("trace.tld"));
    let time = |index: usize| events[index]["time_ns"].as_u64().unwrap();
    assert_eq!(
        time(3) - time(2),
        1000,
        "the port's clock ticks once for each record"
    );
    assert!(events.iter().all(|event| event["task"] == 77));
}

#[test]
fn flip_link_keeps_the_stack_below_the_data_with_tracing_and_without() {
    let flip_link = repository("target/tools/bin/flip-link");
    let package = Package::new(
        "flipped",
        &format!(
            "[dependencies]\ncortex-m-rt = \"0.7\"\ncortex-m-semihosting = \"0.6\"\n\
             cortex-m = {{ version = \"0.7\", features = [\"critical-section-single-core\"] }}\n\
             [package.metadata.tld]\nboard = \"mps2-an385\"\ntrace = \"halve\"\nld = {flip_link:?}"
        ),
    );
    let config = read("examples/cargo-firmware/.cargo/config.toml");
    package
        .write(".cargo/config.toml", &config)
        .write("memory.x", &read("examples/cargo-firmware/memory.x"))
        .write("src/main.rs", &read("tests/programs/cargo/flipped.rs"));
    let flipped = "the stack is below the data: true\n";
    assert_eq!(cargo(&package, "run").succeeds().stdout, flipped);
    assert_eq!(package.calls(), ["> halve(8)", "< halve = 4"]);

    fs::remove_file(package.path("trace.tld")).unwrap();
    let disabled = cargo(&package, "run").env("TLD_DISABLE", "1").succeeds();
    assert_eq!(disabled.stdout, flipped);
    assert_says(&disabled.stderr, "no trace is saved");
    assert!(!package.path("trace.tld").exists());
}

#[test]
fn embassy_and_smoltcp_run_as_before_with_everything_traced_until_a_panic() {
    let package = Package::new("echo", "");
    for (name, folder) in [
        ("Cargo.toml", "tests/programs/embassy"),
        ("Cargo.lock", "tests/programs/embassy"),
        ("src/main.rs", "tests/programs/embassy"),
        ("memory.x", "examples/cargo-firmware"),
        (".cargo/config.toml", "examples/cargo-firmware"),
    ] {
        package.write(name, &read(&format!("{folder}/{name}")));
    }
    let run = || cargo(&package, "run --example echo");
    let plain = run().env("TLD_DISABLE", "1").succeeds().stdout;
    assert_says(&plain, "[3, 3, 3, 3, 3] weighs 305\nafter ");
    assert_eq!(run().succeeds().stdout, plain);

    let calls = package.calls();
    let weighed = ["> echo::weigh(2, 5)", "< echo::weigh = 205"].map(String::from);
    assert!(calls.windows(2).any(|pair| pair == weighed));
    for start in ["> smoltcp::", "> embassy_executor::"] {
        assert!(calls.iter().any(|call| call.starts_with(start)), "{start}");
    }
    assert!(
        !calls
            .iter()
            .any(|call| call.starts_with("lost") || call.contains("say_goodbye"))
    );
    assert_says(calls.last().unwrap(), "> core::panicking::panic_fmt(");

    let trace = package.path("trace.tld");
    let weigh = events(&trace)
        .into_iter()
        .find(|it| it["name"] == "echo::weigh");
    assert_eq!(weigh.unwrap()["task_name"], "main");
    let (tasks, ..) = crate::check::json("tasks", &trace, &[]);
    let count = tasks.iter().find(|it| it["name"] == "count").unwrap();
    let polls = calls
        .iter()
        .filter(|it| it.starts_with("> echo::count::{poll}("));
    assert_says(&plain, &format!("after {} turns", count["switches"]));
    assert_eq!(count["switches"], polls.count());
}
