//! rtems-examples' own configurations, built by `rtems_waf` with `tld` under the name `rtems-tld`.

use std::os::unix::fs::symlink;
use std::process::Command;

use super::{Rtems, folder_from};
use crate::support::{Running, repository};

#[test]
#[ignore = "needs TLD_RTEMS_PREFIX, TLD_RTEMS_SOURCE, TLD_RTEMS_EXAMPLES"]
fn waf_builds_them_unchanged_and_they_print_their_calls() {
    let [source, examples] = ["TLD_RTEMS_SOURCE", "TLD_RTEMS_EXAMPLES"].map(folder_from);
    let rtems = Rtems::uniprocessor();
    for name in ["rtems_waf", "ticker", "file_io", "testmacros.h"] {
        symlink(examples.join(name), rtems.path(name)).unwrap();
    }
    std::fs::copy(
        repository("tests/programs/rtems/wscript"),
        rtems.path("wscript"),
    )
    .unwrap();
    let waf = || {
        let mut command = Command::new("python3");
        command
            .arg("-B")
            .arg(source.join("waf"))
            .current_dir(&rtems.folder);
        command
    };
    let mut configure = waf();
    configure.env("RTEMS_TLD", env!("CARGO_BIN_EXE_tld"));
    configure.args(["configure", "--rtems-bsp=sparc/leon3", "--rtems"]);
    configure.arg(&rtems.tools).succeeds();
    waf().succeeds();

    let run = |image| {
        let path = format!("build/sparc-rtems6-leon3/{image}");
        rtems.run_untraced(&path).outcome().stdout
    };
    let deep = run("file_io/fdopen/fdopen.texe");
    assert!(
        deep.contains(">>> _Heap_Initialize (0x4") && deep.contains("<<< _Heap_Initialize (0x4"),
        "{deep}"
    );
    let ticker = run("ticker/ticker_trace/ticker_trace.texe");
    assert!(ticker.contains(">>> Init (0x4"), "{ticker}");
    for (traced, plain) in [
        (deep, "file_io/fdopen/fdopen.exe"),
        (ticker, "ticker/ticker_trace/ticker_trace.exe"),
    ] {
        let plain = run(plain);
        let mut own_lines = plain.lines().filter(|line| line.contains("***"));
        assert!(
            own_lines.clone().count() > 0 && own_lines.all(|line| traced.contains(line.trim())),
            "{plain}{traced}"
        );
    }
}
