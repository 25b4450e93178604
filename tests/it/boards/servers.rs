//! `tld dump --gdb` through real OpenOCD and pyOCD.

use super::chip::{Chip, in_shared_ram};
use super::{Steps, program};
use crate::support::{Image, Running, Target, events, tld};

fn waiting_chip() -> (Image, Chip) {
    let program = in_shared_ram(program(Target::Mps2, "steps.c", &["-DCALLS=100"]));
    let image = program.trace(&["--trace", "step", "--buffer-size", "1K"]);
    let chip = Chip::start(&image.path);
    chip.qemu.wait_for("waiting");
    (image, chip)
}

/// Checks the trace, and gives what tld said.
#[track_caller]
fn dump(image: &Image, server: &str, flags: &[&str]) -> String {
    let mut dump = tld();
    dump.arg("dump")
        .arg(&image.path)
        .arg("-o")
        .arg(image.trace_path());
    let said = dump.args(["--gdb", server]).args(flags).succeeds().stderr;
    assert_eq!(Steps::of(&events(&image.trace_path())).made(), 200);
    said
}

#[test]
fn openocd_leaves_the_core_as_it_was_found_or_as_asked() {
    let (image, mut chip) = waiting_chip();
    let server = chip.openocd("").gdb;
    assert!(dump(&image, &server, &[]).contains("the target is running"));
    assert_eq!(chip.state(), "running");

    chip.stop_at_breakpoint();
    for (flags, state) in [
        (&[][..], "halted"),
        (&["--leave", "running"], "running"),
        (&["--leave", "halted"], "halted"),
    ] {
        assert_eq!(dump(&image, &server, flags), "");
        assert_eq!(chip.state(), state, "{flags:?}");
    }
}

#[test]
fn pyocd_always_resumes_the_core_and_tld_says_so() {
    let (image, mut chip) = waiting_chip();
    let server = chip.pyocd();
    assert!(!dump(&image, &server, &[]).contains("warning"));
    chip.comes_to_be("running");

    assert!(dump(&image, &server, &["--leave", "halted"]).contains("cannot be left halted"));
    chip.comes_to_be("running");
    chip.stop_at_breakpoint();
    assert!(dump(&image, &server, &[]).contains("cannot be left halted"));
}
