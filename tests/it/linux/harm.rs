//! The recorder keeps out of the program's descriptors, children and system calls.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use super::{alone, by_task, expected, link_with, lost, record, report};
use crate::support::{Image, Program, Running, Target, calls, events};

fn surroundings(flags: &[&str]) -> Image {
    link_with("linux/surroundings.c", flags)
}

/// Returns once the program has made its first calls, and waits for the end of its input.
fn paused(mut command: Command) -> Child {
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child = child.unwrap();
    let mut output = child.stdout.take().unwrap();
    output.read_to_end(&mut Vec::new()).unwrap();
    child
}

#[test]
fn a_thread_that_closes_and_reopens_descriptors_gets_its_own_file_untouched() {
    let outcome = alone(&surroundings(&[]), &["reopen"]).succeeds();
    assert_eq!(outcome.stdout, "0 bytes, 0 other descriptors\n");
}

#[test]
fn a_program_that_forbids_itself_system_calls_is_recorded_whole() {
    // Small rings make it change ring, and wait for the collector.
    let image = link_with("linux/confined.c", &["--buffer-size", "1K"]);
    assert_eq!(
        calls(&record(&image, &["one", "10000"]).1),
        expected(0, 0..10_000)
    );
    assert_eq!(
        calls(&record(&image, &["thread", "300"]).1),
        expected(1, 0..300)
    );
    assert_eq!(
        by_task(record(&image, &["fork", "300"]).1),
        [expected(0, 0..300), expected(1, 0..300)]
    );
    let mut interrupted = calls(&record(&image, &["signals", "10000"]).1);
    interrupted.retain(|call| !call.contains("in_handler"));
    let made = expected(0, 0..10_000);
    let mut pairs = interrupted.iter().zip(&made);
    assert_eq!(pairs.find(|(kept, made)| kept != made), None);
    assert_eq!(interrupted[made.len() - 1..], made[made.len() - 1..]);
}

#[test]
fn a_program_that_gives_up_the_clock_runs_on_and_its_records_are_counted() {
    let code = "#include <linux/seccomp.h>
        #include <sys/prctl.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int work(int, int);
        int main(int count, char **words) {
            work(0, 0);
            if (count == 1 ? prctl(PR_SET_TSC, PR_TSC_SIGSEGV) : syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 0, 0))
                return 99;
            for (int step = 0; step < 100; step++) work(1, step);
            return count == 1 ? 0 : syscall(SYS_exit, 0);
        }";
    let program = Program::new(Target::Linux)
        .code("main.c", code)
        .source("linux/work.c");
    // Traced themselves, `prctl` loses its exit, and `syscall` its second entry.
    for (names, later) in [("work", 200), ("work,prctl,syscall", 201)] {
        let image = program.trace(&["--trace", names]);
        for arguments in [&[][..], &["strict"]] {
            let outcome = alone(&image, arguments).outcome();
            if outcome.code == 99 {
                eprintln!("skipped {arguments:?}: this process is under a seccomp filter");
                continue;
            }
            assert_eq!(outcome.code, 0);
            let events = events(&image.trace_path());
            assert_eq!(lost(&events), later, "{names} {arguments:?}");
            assert!(calls(&events).join(" ").contains("> work(0, 0) < work = 0"));
        }
    }
}

#[test]
fn a_script_runs_in_such_a_program_too() {
    let program = Program::new(Target::Linux)
        .source("linux/confined.c")
        .source("linux/work.c");
    let program = program.file("count.d", ":work:entry { @calls[arg0] = count() }");
    let image = program
        .ldflags(&["-pthread"])
        .trace(&["--script", "count.d"]);
    let run = image.run_with(&["--", "fork", "300"]);
    assert_eq!(run.code, 0);
    let tables = run.read("report").succeeds().stdout;
    let words: Vec<_> = tables.split_whitespace().collect();
    assert_eq!(words, ["calls", "0", "300", "calls", "1", "300"]);
}

#[test]
fn a_file_that_is_cut_is_begun_again_and_counts_what_it_had() {
    for (mode, size, recovered) in [("stream", 0, 0), ("stream", 100, 0), ("overwrite", 0, 2000)] {
        let image = surroundings(&["--mode", mode]);
        let mut child = paused(alone(&image, &["pause"]));
        assert_eq!(calls(&events(&image.trace_path())), expected(0, 0..1000));
        let file = File::options().write(true).open(image.trace_path());
        file.unwrap().set_len(size).unwrap();
        assert!(child.wait().unwrap().success());
        assert!(!report(&image).stderr.contains("damaged"));
        let events = events(&image.trace_path());
        assert_eq!(lost(&events), 2000 - recovered, "{mode}");
        assert!(calls(&events).ends_with(&expected(1, 0..1000)));
    }
}

#[test]
fn the_program_sees_no_child_even_if_it_adopts_orphans() {
    let image = surroundings(&[]);
    let mut blocked = alone(&image, &["children"]);
    // SAFETY: these calls are safe between fork and exec, and get valid arguments.
    unsafe {
        blocked.pre_exec(|| {
            let mut all = std::mem::zeroed();
            libc::sigfillset(&mut all);
            libc::sigprocmask(libc::SIG_BLOCK, &all, std::ptr::null_mut());
            Ok(())
        })
    };
    assert_eq!(blocked.succeeds().stdout, "-1 1 0 []\n");

    let mut adopter = alone(&image, &["wait"]);
    // SAFETY: as above.
    unsafe {
        adopter.pre_exec(|| {
            libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1);
            Ok(())
        })
    };
    assert_eq!(adopter.succeeds().stdout, "-1\n");
    assert_eq!(calls(&events(&image.trace_path())), expected(0, 0..1000));
}

#[test]
fn the_file_is_whole_however_the_program_ends_and_the_next_run_takes_it() {
    let image = surroundings(&[]);
    alone(&image, &["exit"]).succeeds();
    let copy = image.path.with_extension("copy");
    fs::copy(image.trace_path(), &copy).unwrap();
    assert_eq!(calls(&events(&copy)), expected(0, 0..1000));
    assert_eq!(report(&image).stderr, "");
    assert!(fs::read(copy).unwrap() == fs::read(image.trace_path()).unwrap());

    for (ending, code) in [("_exit", 0), ("group", 137)] {
        for _ in 0..3 {
            let outcome = alone(&image, &[ending]).process_group(0).outcome();
            assert_eq!(outcome.code, code);
        }
        assert_eq!(calls(&events(&image.trace_path())), expected(0, 0..1000));
        assert!(report(&image).stderr.contains("killed"));
        assert_eq!(super::others(&image), [""; 0].map(std::path::PathBuf::from));
    }
}

#[test]
fn a_forked_child_costs_the_file_little_more_than_its_records() {
    let image = super::link(&[]);
    let size = |how| {
        record(&image, &[how, "1"]);
        fs::metadata(image.trace_path()).unwrap().len()
    };
    let (one, family) = (size("one"), size("fork"));
    assert!(one < 4000 && family < one + 600, "{one} {family}");
}
