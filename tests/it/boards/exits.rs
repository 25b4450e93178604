//! `_exit`, which may end the firmware or only one of its tasks.

use std::thread;

use super::program;
use crate::support::Target;

#[test]
fn a_run_ends_at_exit_only_if_the_whole_firmware_has_stopped() {
    let cases = [
        ("STAYS", 7),
        ("STAYS_WITH_TICKS", 7),
        ("CALLS_HALT", 7),
        ("IS_CALLED_BY_HANDLER", 9),
        ("FAULTS_LATER", 134),
        ("CALLS_OTHER_TASK", 124),
        ("IDLES_ON_ANOTHER_STACK", 124),
        ("IS_PREEMPTED", 124),
    ];
    // They mostly sleep, so they run side by side.
    thread::scope(|scope| {
        for (case, code) in cases {
            scope.spawn(move || {
                let program = program(Target::Mps2, "exits.c", &[&format!("-D{case}")]);
                let script =
                    "-Wl,--entry=reset,--section-start=.vectors=0,-Ttext=0x100,-Tbss=0x20000000";
                let image = program
                    .own_startup()
                    .ldflags(&["-nostdlib", script])
                    .plain();
                let limit = if code == 124 { "5" } else { "60" };
                let run = image.run_with(&["--timeout", limit]);
                assert_eq!(run.code, code, "{case}: {}", run.stderr);
            });
        }
    });
}
