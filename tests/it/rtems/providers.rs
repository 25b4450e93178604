//! The shipped providers, and static probes, on RTEMS.

use super::Rtems;
use crate::probes::providers::{assert_heap_is_mapped, query};
use crate::support::{Running, events, repository, tld};

fn check(rtems: Rtems) {
    tld().arg("headers").arg(rtems.path("include")).succeeds();
    for source in ["sched.c", "heap.c"] {
        rtems.compile(
            &repository("tests/programs/probes").join(source),
            &["-Iinclude"],
        );
    }
    let flags = [
        "--trace",
        "sched:*,heap:*,io:*,lockstat:*,test:*",
        "--buffer-size",
        "64K",
    ];
    rtems.link(&flags, &["sched.o", "heap.o"]).succeeds();
    assert!(rtems.run().succeeds().stdout.contains("done"));
    let trace = rtems.path("app.tld");
    assert_heap_is_mapped(&trace);

    let ids = events(&trace)
        .into_iter()
        .find(|event| event["name"] == "ids")
        .unwrap();
    let [init, worker, lock] = [0, 1, 2].map(|index| ids["args"][index].clone());
    let script = format!(
        r#"sched:create, sched:start, sched:exit if id == {worker} {{ printf "%s\n", probe }}
               sched:switch if from == {worker} || to == {worker} {{ printf "%d to %d\n", from, to }}
               lockstat:acquire:entry, lockstat:release:entry if lock == {lock} {{ printf "%s\n", probe }}
               io:write:entry if fd == 1 {{ printf "write %d\n", size }}"#
    );
    let expected = format!(
        "sched:create; sched:start; {init} to {worker}; lockstat:acquire:entry; lockstat:release:entry; \
             sched:exit; {worker} to {init}; write 5"
    );
    assert_eq!(query(&trace, &script).join("; "), expected);

    // The worker runs inside the call that starts it, and that time is not the call's own.
    rtems
        .link(
            &["--trace", "sched:switch,rtems_task_start"],
            &["sched.o", "heap.o"],
        )
        .succeeds();
    rtems.run().succeeds();
    let stats = tld()
        .arg("stats")
        .arg(&trace)
        .args(["--format", "json"])
        .succeeds()
        .stdout;
    let row: serde_json::Value = serde_json::from_str(stats.lines().next().unwrap()).unwrap();
    assert!(
        row["self_ns"].as_u64().unwrap() < row["total_ns"].as_u64().unwrap(),
        "{stats}"
    );
}

#[test]
#[ignore = "needs TLD_RTEMS_PREFIX"]
fn tasks_locks_io_and_the_heap_have_stable_probes() {
    check(Rtems::uniprocessor());
}

#[test]
#[ignore = "needs TLD_RTEMS_PREFIX, TLD_RTEMS_SMP_PREFIX"]
fn tasks_locks_io_and_the_heap_have_stable_probes_with_smp() {
    check(Rtems::smp());
}
