//! A script on RTEMS: in tasks without floating point, in interrupts and before the first task.

use super::Rtems;
use crate::support::{Running, tld};

const SCRIPT: &str = "
:stamp:entry if place != INTEGER_TASK && place != UNRECORDED { print place, hex(pid), irq, priority, real_priority }
:stamp:return if place == INTEGER_TASK { @spread = std(calls++ * 1000000007 / 3); @priority[priority] = count() }
:stamp:entry if place == LATE { print (time - uptime_ns) / 10000 }
";

fn check(rtems: Option<Rtems>, cpus: u32) {
    let Some(rtems) = rtems else { return };
    let objects = rtems.compile_tasks(cpus);
    rtems.write("script.d", SCRIPT);
    let output = |flags: &[&str], reading: &[&str]| {
        rtems.link(flags, &objects).succeeds();
        rtems.run().succeeds();
        let mut command = tld();
        command.arg(reading[0]).arg(rtems.path("app.tld"));
        command.args(&reading[1..]).succeeds().stdout
    };
    let expected = output(
        &["--trace", "stamp", "--buffer-size", "64K"],
        &["query", SCRIPT],
    );
    assert!(
        expected.contains("\n4 0xa010001 0 5 10\n6 0xa010001 0 10 10\n0\n"),
        "{expected}"
    );
    assert!(expected.ends_with("priority  100  300\n"), "{expected}");
    assert_eq!(output(&["--script", "script.d"], &["report"]), expected);
}

#[test]
fn a_script_sees_what_records_do() {
    check(Rtems::uniprocessor(), 1);
}

#[test]
fn a_script_sees_what_records_do_with_two_processors() {
    check(Rtems::smp(), 2);
}
