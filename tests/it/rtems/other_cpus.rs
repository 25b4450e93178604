//! BSPs other than LEON3's.

use serde_json::Value;

use super::bsp::Bsp;
use crate::support::calls;

const CORTEX_A9: Bsp = Bsp::new(
    "arm",
    "xilinx_zynq_a9_qemu",
    "qemu-system-arm -M xilinx-zynq-a9 -m 256M -no-reboot -serial null -serial stdio",
);
const RV64: Bsp = Bsp::new(
    "riscv",
    "rv64imafdc",
    "qemu-system-riscv64 -M virt -bios none",
);
const RV64_SMP: Bsp = Bsp {
    prefix: "TLD_RTEMS_SMP_PREFIX",
    qemu: "qemu-system-riscv64 -M virt -bios none -accel tcg,thread=multi",
    // The time is now the host's, and RTEMS halts if its second CPU takes a whole tick to start.
    extras: &["-DCPUS=2", "-DCONFIGURE_MICROSECONDS_PER_TICK=500000"],
    ..RV64
};
const CORTEX_A53: Bsp = Bsp::new(
    "aarch64",
    "a53_lp64_qemu",
    "qemu-system-aarch64 -M virt,gic-version=3 -cpu cortex-a53 -m 4096 -no-reboot",
);
const E500: Bsp = Bsp {
    // QEMU has the chip's registers at another address than the BSP's script.
    extras: &[
        "qoriq.c",
        "-qnolinkcmds",
        "-Wl,--wrap=fdt_getprop,-T,linkcmds,--defsym=qoriq=0xe0000000",
    ],
    ..Bsp::new(
        "powerpc",
        "qoriq_e500",
        "qemu-system-ppc -M mpc8544ds -m 1024 -no-reboot",
    )
};

#[test]
#[ignore = "needs arm-rtems6/xilinx_zynq_a9_qemu, riscv-rtems6/rv64imafdc"]
fn each_context_is_recorded() {
    CORTEX_A9.check_contexts();
    RV64.check_contexts();
}

fn check(bsp: &Bsp, most_instructions: f64) {
    bsp.check_cost(most_instructions);
    bsp.check_contexts();
    let events = bsp
        .trace(&["probe.c", "semaphore.c"], &["--trace", "app:*"])
        .events;
    assert_eq!(calls(&events), ["* started(7)", "* guarded(8)"]);
    bsp.check_whole_kernel();
}

#[test]
#[ignore = "needs aarch64-rtems6/a53_lp64_qemu"]
fn aarch64_records_with_shims_patches_and_probes() {
    check(&CORTEX_A53, 120.0);
}

#[test]
#[ignore = "needs powerpc-rtems6/qoriq_e500"]
fn powerpc_records_with_shims_patches_and_probes() {
    check(&E500, 140.0);
}

#[test]
#[ignore = "needs riscv-rtems6/rv64imafdc"]
fn a_linker_script_that_refuses_unknown_sections_takes_static_probes() {
    let events = RV64
        .trace(&["probe.c", "semaphore.c"], &["--trace", "app:*"])
        .events;
    assert_eq!(calls(&events), ["* started(7)", "* guarded(8)"]);
}

#[test]
#[ignore = "needs TLD_RTEMS_PREFIX, SMP riscv-rtems6/rv64imafdc"]
fn two_cpus_record_side_by_side() {
    let events = RV64_SMP
        .trace(&["tasks.c", "stamp.c"], &["--trace", "stamp,sched:*"])
        .events;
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
