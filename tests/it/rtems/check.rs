//! `tld check` and `tld tasks` on RTEMS.

use serde_json::json;

use super::Rtems;
use crate::check::{FLAGS, findings, json, sorted};
use crate::support::Running;

#[test]
#[ignore = "needs TLD_RTEMS_PREFIX"]
fn planted_bugs_are_named_and_a_lock_that_inherits_is_not() {
    let rtems = Rtems::uniprocessor();
    rtems.compile_programs(&["rtems/bugs.c"]);
    let flags = [&FLAGS[..], &["--trace", "sched:*", "--buffer-size", "128K"]].concat();
    let said = rtems.link(&flags, &["bugs.o"]).succeeds().stderr;
    assert!(said.contains("the kernel is RTEMS"), "{said}");
    assert!(!said.contains("will be missing"), "{said}");
    rtems.run().succeeds();
    let trace = &rtems.path("app.tld");
    let [inversion, leak, deadlock] = &findings(trace, &[])[..] else {
        panic!("{:#?}", findings(trace, &[]))
    };
    assert_eq!(inversion["tasks"], json!(["HIGH", "LOW", "MID"]));
    assert_eq!(inversion["objects"], json!(["ADC"]));
    assert_eq!(leak["caller"]["function"], "Init");
    assert_eq!(leak["count"], 20);
    assert_eq!(sorted(&deadlock["tasks"]), ["RADI", "STOR"]);
    assert_eq!(sorted(&deadlock["objects"]), ["FLSH", "SPI"]);

    // The second MID starts at a tick, and spins for five more.
    let (rows, ..) = json("tasks", trace, &[]);
    let times = rows.iter().filter(|row| row["name"] == "MID");
    let longest = times.filter_map(|row| row["running_ns"].as_u64()).max();
    assert!(longest.unwrap().abs_diff(5_000_000) < 50_000, "{rows:#?}");
    assert!(rows.iter().any(|row| row["irq"] == true), "{rows:#?}");
}
