//! The built-in function sets, against the RTEMS that they describe.

use std::fs;

use super::Rtems;
use crate::support::{Running, events, repository};

/// The text of every built-in file of function sets.
fn built_in() -> String {
    let files = fs::read_dir(repository("configs")).unwrap();
    files
        .map(|file| fs::read_to_string(file.unwrap().path()).unwrap())
        .collect()
}

/// Links with every listed function kept, and with each signature taken as a user's, so that it is
/// compiled and compared with RTEMS's DWARF.
fn check(rtems: Rtems) {
    let text = built_in();
    let lists = text
        .lines()
        .filter_map(|line| line.strip_prefix("trace = "));
    // RTEMS 6 declares pthread_yield but does not have it.
    let functions: Vec<_> = lists.flat_map(|list| list.split(", ")).collect();
    let functions: Vec<_> = functions
        .into_iter()
        .filter(|&name| name != "pthread_yield")
        .collect();
    let sets = "libc, rtems-api, rtems-posix, rtems-score";
    let tracer = format!(
        "[tracer]\nfunctions = {sets}\ntrace = {}\n",
        functions.join(", ")
    );
    rtems.write("all.ini", &format!("{text}\n{tracer}"));
    let kept = format!("-Wl,-u,{}", functions.join(",-u,"));
    let [tasks, stamp] = rtems.compile_tasks(1);
    rtems
        .link(
            &["-C", "all.ini", "--buffer-size", "1M"],
            &[tasks, stamp, &kept],
        )
        .succeeds();
    assert!(rtems.run().succeeds().stdout.contains("finished 1"));
    let events = events(&rtems.path("app.tld"));
    for name in [
        "_Heap_Initialize",
        "_Thread_Handler",
        "_Objects_Get",
        "rtems_event_send",
    ] {
        assert!(events.iter().any(|event| event["name"] == name), "{name}");
    }
}

#[test]
#[ignore = "needs TLD_RTEMS_PREFIX"]
fn every_set_links_and_every_signature_is_right() {
    check(Rtems::uniprocessor());
}

#[test]
#[ignore = "needs TLD_RTEMS_PREFIX, TLD_RTEMS_SMP_PREFIX"]
fn every_set_links_and_every_signature_is_right_with_smp() {
    check(Rtems::smp());
}

#[test]
#[ignore = "needs TLD_RTEMS_PREFIX"]
fn a_program_that_reads_the_buffer_itself_is_refused() {
    let rtems = Rtems::uniprocessor();
    let [tasks, stamp] = rtems.compile_tasks(1);
    rtems.write("own.c", "void *rtems_trace_buffering_buffer(void);\nvoid *own(void) { return rtems_trace_buffering_buffer(); }");
    rtems.compile("own.c".as_ref(), &[]);
    let error = rtems
        .link(
            &["--trace", "stamp"],
            &[tasks, stamp, "own.o", "-Wl,-u,own"],
        )
        .fails();
    assert!(error.contains("own.o") && error.contains("-P"), "{error}");
}
