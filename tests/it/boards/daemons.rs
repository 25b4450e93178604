//! `tld run` and the children that outlive a Linux program.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use super::send;
use crate::support::{Image, Program, Target, calls, events};

/// The child waits for the end of its input, and then fills many blocks.
const DAEMON: &str = r#"
    #include <unistd.h>
    __attribute__((noipa)) int work(int n) { return n; }
    __attribute__((noipa)) void done(void) {}
    int main(void) {
        char byte;
        work(-1);
        if (fork()) return 3;
        while (read(0, &byte, 1) > 0) {}
        for (int n = 0; n < 5000; n++) work(n);
        done();
        return 0;
    }"#;

fn daemon() -> Image {
    let program = Program::new(Target::Linux).code("daemon.c", DAEMON);
    program.trace(&["--trace", "work"])
}

/// Returns once tld says that it is waiting.
fn start(image: &Image, flags: &[&str]) -> Child {
    let mut command = image.run_command(flags);
    command.stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines();
    let line = lines.next().unwrap().unwrap();
    assert!(line.contains("waiting for its children"), "{line}");
    child
}

#[test]
fn a_daemon_is_waited_for_and_keeps_its_records() {
    let image = daemon();
    for (flags, code) in [(&[][..], 3), (&["--until", "done"], 0)] {
        // Waiting closes its input.
        assert_eq!(start(&image, flags).wait().unwrap().code(), Some(code));
        let calls = calls(&events(&image.trace_path()));
        assert_eq!((calls.len(), &*calls[10_001]), (10_002, "< work = 4999"));
    }
}

#[test]
fn the_time_limit_and_ctrl_c_end_the_wait() {
    let image = daemon();
    for (flags, code) in [(&["--timeout", "2"][..], 124), (&[], 130)] {
        let mut child = start(&image, flags);
        let _open_input = child.stdin.take();
        if flags.is_empty() {
            send("INT", child.id());
        }
        assert_eq!(child.wait().unwrap().code(), Some(code));
        let calls = calls(&events(&image.trace_path()));
        assert_eq!(calls, ["> work(-1)", "< work = -1"]);
    }
}

#[test]
fn children_that_outlive_a_stopped_program_are_mentioned() {
    let code = DAEMON.replace("return 3;", "for (;;) done();");
    let program = Program::new(Target::Linux).code("daemon.c", &code);
    let image = program.trace(&["--trace", "work"]);
    let mut command = image.run_command(&["--until", "done"]);
    command.stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(lines.next().unwrap().unwrap().contains("left running"));
    assert!(child.wait().unwrap().success());
}
