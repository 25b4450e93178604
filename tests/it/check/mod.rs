//! `tld check` and `tld tasks` on real kernels. RTEMS's are in `rtems::check`.

mod linux;

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::{Running, tld};

pub const FLAGS: [&str; 4] = ["--trace", "lockstat:*,heap:*", "--callers", "heap:*"];

/// The objects of `tld VERB TRACE --format json FLAGS`, its notes and its exit code.
pub fn json(verb: &str, trace: &Path, flags: &[&str]) -> (Vec<Value>, String, i32) {
    let mut command = tld();
    let said = command
        .arg(verb)
        .arg(trace)
        .args(["--format", "json"])
        .args(flags)
        .outcome();
    let objects = said
        .stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap());
    (objects.collect(), said.stderr, said.code)
}

/// The findings, once the exit code has been seen to agree with them.
#[track_caller]
pub fn findings(trace: &Path, flags: &[&str]) -> Vec<Value> {
    let (found, notes, code) = json("check", trace, flags);
    assert_eq!(code, if found.is_empty() { 0 } else { 3 }, "{notes}");
    found
}

/// A list of names, in order.
pub fn sorted(names: &Value) -> Vec<&str> {
    let mut names: Vec<_> = names
        .as_array()
        .unwrap()
        .iter()
        .filter_map(Value::as_str)
        .collect();
    names.sort_unstable();
    names
}

/// Requires that nothing is found, with the file's first, last or middle blocks missing, or cut.
#[track_caller]
pub fn assert_sound(trace: &Path) {
    const HEADER_BYTES: usize = 16;
    const BLOCK: u32 = 1;
    assert_eq!(findings(trace, &[]), [Value::Null; 0]);
    let bytes = fs::read(trace).unwrap();
    let read = if bytes[10] == b'B' {
        u32::from_be_bytes
    } else {
        u32::from_le_bytes
    };
    let (mut blocks, mut offset) = (Vec::new(), HEADER_BYTES);
    while offset < bytes.len() {
        let shape = read(bytes[offset + 8..][..4].try_into().unwrap());
        let end = offset + 4 * (shape & 0xFFFF) as usize;
        blocks.extend((shape >> 24 == BLOCK).then_some(offset..end));
        offset = end;
    }
    assert!(blocks.len() > 4, "{} blocks", blocks.len());
    let part = trace.with_extension("part");
    for place in (1..blocks.len()).step_by(blocks.len() / 8 + 1) {
        let without = |missing: &[std::ops::Range<usize>]| {
            let mut rest = bytes.clone();
            missing
                .iter()
                .rev()
                .for_each(|block| _ = rest.drain(block.clone()));
            rest
        };
        let cuts = [
            ("the start", without(&blocks[..place])),
            ("the end", without(&blocks[place..])),
            ("a block", without(&blocks[place..=place])),
            ("the file's end", bytes[..blocks[place].start].to_vec()),
        ];
        for (missing, rest) in cuts {
            fs::write(&part, rest).unwrap();
            assert_eq!(
                findings(&part, &[]),
                [Value::Null; 0],
                "without {missing}, at block {place}"
            );
        }
    }
}
