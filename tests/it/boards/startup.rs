//! The start-up code in `targets/`, on which the other tests stand.

use crate::support::{Program, Target};

#[test]
fn one_program_behaves_alike_on_every_target() {
    for target in Target::ALL {
        for link in [&[][..], &["-Wl,--gc-sections"]] {
            let program = Program::new(target).source("boards/startup.c");
            let image = program.ldflags(link).plain();
            assert_eq!(image.warnings, "", "{target}");
            let run = image.run();
            let expected = "abc-beef 8 [  -42|7  ] -12345678901 2.50\n1 9 0 1\n";
            assert_eq!(
                (&*run.console, &*run.stderr, run.code),
                (expected, "", 3),
                "{target}"
            );
        }
    }
}
