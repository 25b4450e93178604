//! BSPs other than LEON3's, where the time is the uptime and a board is only a simulator.

use std::fs;
use std::process::Command;

use serde_json::Value;

use super::folder_from;
use super::port::assert_contexts_are_as_claimed;
use crate::support::{Running, calls, events, repository, tld};

struct Bsp {
    /// The variable that names its installation.
    prefix: &'static str,
    arch: &'static str,
    name: &'static str,
    qemu: &'static str,
    defines: &'static [&'static str],
}

const CORTEX_A9: Bsp = Bsp {
    prefix: "TLD_RTEMS_PREFIX",
    arch: "arm",
    name: "xilinx_zynq_a9_qemu",
    qemu: "qemu-system-arm -M xilinx-zynq-a9 -m 256M -no-reboot -serial null -serial stdio",
    defines: &[],
};
const RV64: Bsp = Bsp {
    prefix: "TLD_RTEMS_PREFIX",
    arch: "riscv",
    name: "rv64imafdc",
    qemu: "qemu-system-riscv64 -M virt -bios none",
    defines: &[],
};
const RV64_SMP: Bsp = Bsp {
    prefix: "TLD_RTEMS_SMP_PREFIX",
    qemu: "qemu-system-riscv64 -M virt -bios none -accel tcg,thread=multi",
    // The time is now the host's, and RTEMS halts if its second CPU takes a whole tick to start.
    defines: &["-DCPUS=2", "-DCONFIGURE_MICROSECONDS_PER_TICK=500000"],
    ..RV64
};

impl Bsp {
    /// Links sources from `tests/programs/rtems`, runs them, and gives the events.
    fn trace(&self, sources: &[&str], pattern: &str) -> Vec<Value> {
        let Self { arch, name, .. } = self;
        let (tools, prefix) = (folder_from("TLD_RTEMS_PREFIX"), folder_from(self.prefix));
        let package = prefix.join(format!("lib/pkgconfig/{arch}-rtems6-{name}.pc"));
        let package = fs::read_to_string(package).expect("the BSP is not installed");
        let mut lines = package.lines();
        let abi = lines.find_map(|line| line.strip_prefix("ABI_FLAGS="));
        let folder = tempfile::tempdir().unwrap();
        let in_folder = |command: &mut Command| command.current_dir(&folder).succeeds();
        let qemu: Vec<_> = self.qemu.split(' ').collect();
        let board = format!("[simulator]\ncommand = {qemu:?}\n");
        fs::write(folder.path().join("board.toml"), board).unwrap();
        in_folder(tld().args(["headers", "."]));

        let mut link = tld();
        link.arg("-E").arg(tools).arg("-r").arg(&prefix);
        link.arg(format!("-B{arch}/{name}"));
        link.args([
            "--board=board.toml",
            "--buffer-size=256K",
            "--trace",
            pattern,
        ]);
        link.args(["--", "-B"]);
        link.arg(prefix.join(format!("{arch}-rtems6/{name}/lib")));
        link.args(abi.unwrap().split_whitespace());
        link.args("-qrtems -O2 -g -I. -ffunction-sections -Wl,--gc-sections".split(' '));
        link.args(self.defines);
        let programs = repository("tests/programs/rtems");
        link.args(sources.iter().map(|source| programs.join(source)));
        in_folder(link.args(["-o", "app.exe"]));
        in_folder(tld().args(["run", "app.exe", "-o", "app.tld", "--timeout", "60"]));
        events(&folder.path().join("app.tld"))
    }
}

#[test]
#[ignore = "needs arm-rtems6/xilinx_zynq_a9_qemu, riscv-rtems6/rv64imafdc"]
fn each_context_is_recorded() {
    for bsp in [CORTEX_A9, RV64] {
        assert_contexts_are_as_claimed(&bsp.trace(&["contexts.c"], "claim"));
    }
}

#[test]
#[ignore = "needs riscv-rtems6/rv64imafdc"]
fn a_linker_script_that_refuses_unknown_sections_takes_static_probes() {
    let events = RV64.trace(&["probe.c", "semaphore.c"], "app:*");
    assert_eq!(calls(&events), ["* started(7)", "* guarded(8)"]);
}

#[test]
#[ignore = "needs TLD_RTEMS_PREFIX, SMP riscv-rtems6/rv64imafdc"]
fn two_cpus_record_side_by_side() {
    let events = RV64_SMP.trace(&["tasks.c", "stamp.c"], "stamp,sched:*");
    let stamps = |place: &'static str| events.iter().filter(move |event| event["args"][0] == place);
    assert_eq!(stamps("INTEGER_TASK").count(), 300);
    let (init, other) = (stamps("INIT").next(), stamps("INTEGER_TASK").next());
    assert_ne!(init.unwrap()["cpu"], other.unwrap()["cpu"]);
    // A task's record comes after the switch to it, on the same CPU.
    let mut running = [&Value::Null; 2];
    for event in &events {
        let on_its_cpu = &mut running[event["cpu"].as_u64().unwrap() as usize];
        if event["name"] == "switch" {
            *on_its_cpu = &event["args"][1];
        } else if event["name"] == "stamp" && event["task"] != 0 && event["irq"] == false {
            assert_eq!(&event["task"], *on_its_cpu, "{event}");
        }
    }
}
