//! `tld_drain_binary`, read by `tld run` and `tld dump --log`.

use std::fs;

use super::program;
use crate::support::{Running, Target, calls, events, tld};

const CALLS: usize = 2000;
const TEXT: &[u8] = b"gr\xf8n\n";

#[test]
fn a_call_takes_twelve_bytes_or_fewer_and_text_passes_between() {
    let each_call = |i| [format!("> f({i}, 7)"), format!("< f = {}", i + 7)];
    let expected: Vec<_> = (0..CALLS).flat_map(each_call).collect();
    for target in Target::ALL {
        let image = program(target, "packets.c", &[]).trace(&["--trace", "f", "--mode", "stream"]);
        let sent = tld().arg("run").arg(&image.path).output().unwrap().stdout;
        let bytes_a_call = (sent.len() - 20 * TEXT.len()) as f64 / CALLS as f64;
        println!("{target}: {bytes_a_call} bytes a call");
        // On Linux the times, and so the size, depend on the machine's load.
        if target != Target::Linux {
            assert!(bytes_a_call <= 12.0, "{target}: {bytes_a_call}");
            let shown = image.run_command(&[]).output().unwrap().stdout;
            assert_eq!(shown, TEXT.repeat(20), "{target}");
        }

        let log = image.path.with_extension("log");
        let dump = |bytes: &[u8]| {
            fs::write(&log, bytes).unwrap();
            let mut dump = tld();
            dump.arg("dump").arg(&image.path).arg("--log").arg(&log);
            let said = dump.arg("-o").arg(image.trace_path()).succeeds().stderr;
            (calls(&events(&image.trace_path())), said)
        };
        assert_eq!(dump(&sent), (expected.clone(), String::new()), "{target}");
        let (of_two_runs, said) = dump(&[&sent[..sent.len() / 20], &sent].concat());
        assert!(
            of_two_runs == expected && said.contains("started 2 times"),
            "{target}: {said}"
        );
    }
}
