//! BSPs other than LEON3's, where the time is the uptime and a board is only a simulator.

use std::fs;
use std::process::Command;

use super::port::assert_contexts_are_as_claimed;
use super::{folder_from, skip};
use crate::support::{Running, events, repository, tld};

fn check(arch: &str, bsp: &str, qemu: &str) {
    let Some(prefix) = folder_from("TLD_RTEMS_PREFIX") else {
        return;
    };
    let package = prefix.join(format!("lib/pkgconfig/{arch}-rtems6-{bsp}.pc"));
    let Ok(package) = fs::read_to_string(package) else {
        return skip(&format!("{arch}/{bsp} is not installed"));
    };
    let mut lines = package.lines();
    let abi = lines.find_map(|line| line.strip_prefix("ABI_FLAGS="));
    let folder = tempfile::tempdir().unwrap();
    let for_bsp = |command: &mut Command| {
        let lib = prefix.join(format!("{arch}-rtems6/{bsp}/lib"));
        command.current_dir(&folder).arg("-B").arg(lib);
        command.args(abi.unwrap().split_whitespace());
        command.args([
            "-qrtems",
            "-O2",
            "-g",
            "-ffunction-sections",
            "-Wl,--gc-sections",
        ]);
        command.succeeds();
    };
    let mut compiler = Command::new(prefix.join(format!("bin/{arch}-rtems6-gcc")));
    for_bsp(
        compiler
            .arg("-c")
            .arg(repository("tests/programs/rtems/contexts.c")),
    );
    let qemu: Vec<_> = qemu.split(' ').collect();
    let board = format!("[simulator]\ncommand = {qemu:?}\n");
    fs::write(folder.path().join("board.toml"), board).unwrap();

    let mut link = tld();
    link.arg("-r").arg(&prefix).arg(format!("-B{arch}/{bsp}"));
    link.args(["--board=board.toml", "--trace=claim", "--buffer-size=256K"]);
    for_bsp(link.args(["--", "contexts.o", "-o", "app.exe"]));
    let mut run = tld();
    run.current_dir(&folder);
    run.args(["run", "app.exe", "-o", "app.tld", "--timeout", "60"]);
    run.succeeds();
    assert_contexts_are_as_claimed(&events(&folder.path().join("app.tld")));
}

#[test]
fn a_cortex_a9_records_each_context() {
    let qemu = "qemu-system-arm -M xilinx-zynq-a9 -m 256M -no-reboot -serial null -serial stdio";
    check("arm", "xilinx_zynq_a9_qemu", qemu);
}

#[test]
fn a_64_bit_riscv_records_each_context() {
    check(
        "riscv",
        "rv64imafdc",
        "qemu-system-riscv64 -M virt -bios none",
    );
}
