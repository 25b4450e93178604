//! `tld dump --gdb` through real OpenOCD and pyOCD, and `tld watch --openocd`.

use super::watch::{runs, shown, watch};
use super::{Steps, program};
use crate::support::chip::{Chip, in_shared_ram};
use crate::support::{Background, Image, Running, Target, calls, events, eventually, tld};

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
    chip.comes_to_be("running");

    // The remedy that the warning gives.
    let _debugger = std::net::TcpStream::connect(&server).unwrap();
    dump(&image, &server, &["--leave", "halted"]);
    assert_eq!(chip.state(), "halted");
}

/// `bench.c`, which has no code that sends its trace, and a watch on it.
fn watched_chip(link: &[&str], flags: &[&str]) -> (Image, Chip, Background) {
    let image = in_shared_ram(program(Target::Mps2, "bench.c", &[])).trace(link);
    let mut chip = Chip::start(&image.path);
    chip.qemu.wait_for("booted");
    let mut command = watch(&image);
    command.args(["--format", "json", "--openocd", &chip.openocd("").tcl]);
    let watch = Background::start(command.args(flags));
    watch.wait_for("watching");
    (image, chip, watch)
}

#[test]
fn a_ring_is_read_through_openocd_while_it_is_overwritten() {
    let link = ["--trace", "step", "--buffer-size", "1K"];
    let (image, mut chip, watch) = watched_chip(&link, &[]);
    chip.qemu.type_in("s");
    watch.wait_for("\"ret\":0}");
    chip.qemu.type_in("f");
    watch.wait_for("\"ret\":425}");
    // A reset drops a key that is already in the UART.
    chip.qemu.type_in("r");
    assert!(eventually(
        || chip.qemu.stdout().matches("booted").count() == 2
    ));
    chip.qemu.type_in("s");
    assert!(eventually(
        || watch.stdout().matches("\"ret\":0}").count() == 2
    ));

    let runs = runs(&image, &shown(&image, &watch.interrupt()));
    assert_eq!(runs.iter().map(Steps::made).collect::<Vec<_>>(), [852, 2]);
    assert!(runs[0].lost > 0 && runs[0].kept > 2, "{runs:?}");
    assert_eq!(chip.state(), "running");
}

#[test]
fn probes_are_switched_through_openocd_on_the_running_board() {
    let link = ["--trace", "step,button"];
    let (image, mut chip, mut watch) =
        watched_chip(&link, &["--disable", "*", "--enable", "button"]);
    for (command, answer, keys, made) in [
        ("enable buton\n", "no probe in this image matches", "sbs", 4),
        ("enable step\n", "enabled 1 probe", "s", 6),
        ("disable but*\n", "disabled 1 probe", "bs", 8),
    ] {
        watch.type_in(command);
        watch.wait_for(answer);
        chip.qemu.type_in(keys);
        chip.qemu.wait_for(&format!("made {made}"));
    }
    let calls = calls(&shown(&image, &watch.interrupt()));
    let exits: Vec<_> = calls.iter().filter(|call| call.starts_with('<')).collect();
    assert_eq!(exits, ["< button", "< step = 2", "< step = 3"]);
}
