//! Getting the trace out of a Rust program by its own calls.

use std::fs;

use super::firmware::cargo;
use super::{CORTEX_M, HOST, Package, assert_says, from_manual, read, target_folder};
use crate::support::chip::{Chip, RAM};
use crate::support::{Background, Running, calls, events, eventually, tld};

#[test]
fn the_rtt_example_is_watched_through_openocd_beside_defmt() {
    let package = Package::example("thermostat", "cargo-rtt");
    package.write(
        "memory.x",
        &read("examples/cargo-rtt/memory.x").replace("0x20000000", RAM),
    );
    cargo(&package, "build --example thermostat").succeeds();
    let elf = package.path("thermostat");
    fs::copy(
        target_folder()
            .join(CORTEX_M)
            .join("debug/examples/thermostat"),
        &elf,
    )
    .unwrap();
    let has = |file: &str, text: &[u8]| {
        memchr::memmem::find(&fs::read(package.path(file)).unwrap(), text).is_some()
    };
    assert!(
        !has("thermostat", b"__tld_catalog"),
        "it calls neither `rtrace` nor `save`"
    );

    let mut chip = Chip::start(&elf);
    assert!(eventually(|| has("ram", b"SEGGER RTT")));
    chip.openocd(&format!(
        r#"rtt setup {RAM} 0x1000 "SEGGER RTT"; rtt start; rtt server start 0 1"#
    ));
    let mut watch = tld();
    watch
        .arg("watch")
        .arg(&elf)
        .arg("-o")
        .arg(package.path("trace.tld"));
    let watch = Background::start(watch.args(["--format", "tree", "--tcp", &chip.port_for("rtt")]));
    assert!(eventually(|| watch
        .stdout()
        .matches("regulate(degrees=19)")
        .count()
        >= 3));
    assert_eq!(watch.interrupt().code, 0);

    // Whatever was lost before the debugger came, each record stands in its place.
    let mut number = 0;
    for call in package.calls() {
        let (tick, degrees) = (number / 4, 18 + number / 4 % 5);
        let expected = [
            format!("> read_sensor({tick})"),
            format!("< read_sensor = {degrees}"),
            format!("> regulate({degrees})"),
            format!("< regulate = {}", degrees < 20),
        ];
        number += match call.strip_prefix("lost ") {
            Some(count) => count.parse().unwrap(),
            None => {
                assert_eq!(call, expected[number % 4]);
                1
            }
        };
    }
}

const SHELL: &str = r#"
#[inline(never)] #[unsafe(no_mangle)] extern "C" fn twice(n: u8) -> u8 { std::hint::black_box(n) * 2 }
fn main() {
    twice(6);
    trace_buffer::stop();
    let (mut said, mut whole, mut pages) = (String::new(), Vec::new(), Vec::new());
    assert!(trace_buffer::rtrace(" trace  0 1", &mut said) && !trace_buffer::rtrace("nonsense", &mut said));
    print!("{said}");
    trace_buffer::save(|bytes| whole.extend_from_slice(bytes));
    trace_buffer::save_in_pages::<100>(|page| pages.push(page.to_vec()));
    assert!(pages.concat() == whole && pages.iter().rev().skip(1).all(|page| page.len() == 100));
    std::fs::write("saved.tld", whole).unwrap();
}
"#;

#[test]
fn rust_runs_rtrace_and_saves_a_trace() {
    let manifest = "[dependencies]\ntrace-buffer.path = \"REPOSITORY/trace-buffer\"\n\
                    [package.metadata.tld]\ntrace = [\"twice\"]";
    let package = Package::new("saver", manifest);
    package
        .write(".cargo/config.toml", &from_manual(HOST))
        .write("src/main.rs", SHELL);
    package.cargo("build").succeeds();
    let mut program = std::process::Command::new(package.program());
    let said = program.current_dir(package.path("")).succeeds().stdout;
    assert_says(&said, "< twice => (u8) 0c");
    assert_says(&said, "nonsense");
    assert_eq!(
        calls(&events(&package.path("saved.tld"))),
        ["> twice(6)", "< twice = 12"]
    );
}
