//! The runtime that a link builds, caches and adds.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::{ADD, CALLS, MAIN, program, script};
use crate::support::{Program, Running, Target};

#[test]
fn the_runtime_exports_only_its_own_symbols_and_needs_none() {
    let cpus: [(Target, &[&str]); 8] = [
        (Target::Linux, &[]),
        (Target::Leon3, &[]),
        (Target::Leon3, &["-mcpu=v8", "-msoft-float"]),
        (Target::Mps2, &[]),
        (Target::Mps2, &["-mcpu=cortex-m0"]),
        (
            Target::Mps2,
            &["-mcpu=cortex-m7", "-mfloat-abi=hard", "-mfpu=fpv5-d16"],
        ),
        (Target::Riscv, &[]),
        (Target::Riscv, &["-march=rv32imafc", "-mabi=ilp32f"]),
    ];
    for (target, cpu) in cpus {
        // With no library at all, anything that the runtime needed would be undefined.
        let program = Program::new(target)
            .own_startup()
            .cflags(cpu)
            .code("main.c", MAIN)
            .code("add.c", ADD);
        let program = match target {
            Target::Linux => program,
            _ => program.ldflags(cpu).ldflags(&[
                "-nostdlib",
                "-static",
                "-Wl,-e,main,--no-gc-sections",
                "-T",
                "link.ld",
            ]),
        };
        let program = program.file(
            "link.ld",
            "SECTIONS { .text : { *(.text) *(.rodata) } .bss : { *(.bss) } }",
        );
        let mut link = program.tld(&["--trace", "add", "--board", target.name(), "--"]);
        link.args(program.link_arguments("traced")).succeeds();

        let globals = |path: &Path| {
            let listing = target
                .tool("nm")
                .args(["-g", "--format=just-symbols"])
                .arg(path)
                .succeeds()
                .stdout;
            listing.lines().map(str::to_owned).collect::<Vec<_>>()
        };
        let (traced, plain) = (
            program.directory().join("traced"),
            globals(&program.plain().path),
        );
        let is_ours = |name: &String| {
            name.starts_with("__tld_") || name == "__wrap_add" || name.contains("environ")
        };
        let foreign: Vec<_> = globals(&traced)
            .into_iter()
            .filter(|name| !plain.contains(name) && !is_ours(name))
            .collect();
        assert_eq!(foreign, [""; 0], "{target} {cpu:?}");

        let code = target
            .tool("objdump")
            .args(["-d", "--no-show-raw-insn"])
            .arg(&traced)
            .succeeds()
            .stdout;
        let uses_float = |line: &&str| {
            let instruction = line.split('\t').nth(1).unwrap_or_default();
            target != Target::Linux
                && (instruction.contains("%f") && !instruction.contains("%fp")
                    || ["vl", "vst", "vmov", "vpush", "fl", "fs", "fmv"]
                        .iter()
                        .any(|start| instruction.starts_with(start))
                        && !instruction.starts_with("flush"))
        };
        assert_eq!(code.lines().find(uses_float), None, "{target} {cpu:?}");
    }
}

#[test]
fn it_links_beside_another_rust_library() {
    const LIBRARY: &str = "#![no_std]
        #[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
        #[unsafe(no_mangle)] extern \"C\" fn divide(a: u64, b: u64) -> u64 { a / b }";
    const CALLER: &str =
        "unsigned long long divide(unsigned long long, unsigned long long); int add(int, int);
        int main(void) { return add(1, divide(10, 5)) - 3; }";
    for (target, triple) in [
        (Target::Linux, "x86_64-unknown-linux-gnu"),
        (Target::Mps2, "thumbv7m-none-eabi"),
    ] {
        let program = Program::new(target)
            .code("main.c", CALLER)
            .code("add.c", ADD)
            .file("other.rs", LIBRARY);
        let mut rustc = Command::new("rustc");
        rustc.current_dir(program.directory()).args([
            "--crate-type=staticlib",
            "-O",
            "-Clto",
            "-Cpanic=abort",
            "other.rs",
        ]);
        rustc.args(["--target", triple]).succeeds();
        let program = program.ldflags(&["libother.a", "-Wl,--gc-sections"]);
        assert_eq!(program.trace(&["--trace", "add"]).run().calls(), CALLS);
    }
}

#[test]
fn parallel_links_build_the_runtime_once_and_later_ones_need_no_rustc() {
    let program = program(Target::Linux);
    let (cache, spy) = (
        program.directory().join("cache"),
        program.directory().join("spy"),
    );
    script(
        &spy,
        "case \"$*\" in *staticlib*) echo built >>builds;; esac; exec rustc \"$@\"",
    );
    let link = |output: &str, rustc: &Path| {
        let mut command = program.trace_command(&["--trace", "add"], output);
        command
            .env("TLD_CACHE_DIR", &cache)
            .env("RUSTC", rustc)
            .spawn()
            .unwrap()
    };
    for mut child in ["a", "b", "c", "d"].map(|output| link(output, &spy)) {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(
        fs::read_to_string(program.directory().join("builds")).unwrap(),
        "built\n"
    );
    assert!(
        link("e", Path::new("no-such-rustc"))
            .wait()
            .unwrap()
            .success()
    );
    assert_eq!(program.calls_of("./e"), CALLS);
}

#[test]
fn a_missing_core_or_rustc_is_named_with_its_remedy() {
    let program = program(Target::Mps2);
    let bare = program.directory().join("bare");
    script(
        &bare,
        "case \"$1\" in --print=sysroot) echo /nowhere;; *) exec rustc \"$@\";; esac",
    );
    let error = |rustc: &Path| {
        let mut link = program.trace_command(&["--trace", "add"], "app");
        link.env("TLD_CACHE_DIR", program.directory().join("cache"))
            .env("RUSTC", rustc)
            .fails()
    };
    assert!(
        error(&bare)
            .contains("`rustup component add rust-src`, or `rustup target add thumbv7m-none-eabi`")
    );
    assert!(error(Path::new("no-such-rustc")).contains("install Rust"));
}
