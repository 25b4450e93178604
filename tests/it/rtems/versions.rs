//! The releases before and after RTEMS 6, on a LEON3.

use super::bsp::Bsp;

fn check(
    version: u32,
    prefix: &'static str,
    extras: &'static [&'static str],
    most_instructions: f64,
) {
    let bsp = Bsp {
        prefix,
        tools: prefix,
        version,
        extras,
        ..Bsp::new("sparc", "leon3", "qemu-system-sparc -M leon3_generic")
    };
    bsp.check_cost(most_instructions);
    bsp.check_contexts();
    bsp.check_whole_kernel();
}

#[test]
#[ignore = "needs TLD_RTEMS_5_PREFIX"]
fn rtems_5_records() {
    check(5, "TLD_RTEMS_5_PREFIX", &["--specs", "bsp_specs"], 230.0);
}

#[test]
#[ignore = "needs TLD_RTEMS_7_PREFIX"]
fn rtems_7_records() {
    check(7, "TLD_RTEMS_7_PREFIX", &[], 135.0);
}
