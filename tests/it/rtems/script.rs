//! A script on RTEMS: in tasks without floating point, in interrupts and before the first task.

use super::Rtems;
use crate::support::{Running, tld};

const SCRIPT: &str = "
:stamp:entry if place != INTEGER_TASK && place != UNRECORDED { print place, hex(pid), irq, priority, real_priority }
:stamp:return if place == INTEGER_TASK { @spread = std(calls++ * 1000000007 / 3); @priority[priority] = count() }
:stamp:entry if place == LATE { print (time - uptime_ns) / 10000 }
";

fn check(rtems: Rtems, cpus: u32) {
    let objects = rtems.compile_tasks(cpus);
    rtems.write("script.d", SCRIPT);
    let output = |flags: &[&str], reading: &[&str]| {
        rtems.link(flags, &objects).succeeds();
        // Not every QEMU has a second LEON3, and the lock is taken all the same.
        rtems.run().args(["--qemu", "-smp 1"]).succeeds();
        let mut command = tld();
        command.arg(reading[0]).arg(rtems.path("app.tld"));
        command.args(&reading[1..]).succeeds().stdout
    };
    let expected = output(
        &["--trace", "stamp", "--buffer-size", "64K"],
        &["query", SCRIPT],
    );
    for part in [
        "\n3 0x9010001 1 ",
        "\n0\nspread  49833333681.833  ",
        "  300\n",
    ] {
        assert!(expected.contains(part), "{expected}");
    }
    assert_eq!(output(&["--script", "script.d"], &["report"]), expected);
}

#[test]
#[ignore = "needs TLD_RTEMS_PREFIX"]
fn a_script_sees_what_records_do() {
    check(Rtems::uniprocessor(), 1);
}

#[test]
#[ignore = "needs TLD_RTEMS_PREFIX, TLD_RTEMS_SMP_PREFIX"]
fn a_script_sees_what_records_do_when_built_for_two_processors() {
    check(Rtems::smp(), 2);
}
