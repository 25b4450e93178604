//! Files from RTEMS's own `rtrace save`.

use std::fs;

use serde_json::json;
use tempfile::NamedTempFile;

use crate::support::{Running, events, repository, tld};

fn saved(bytes: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    file
}

/// One function, `char* f(bool, short, long long, struct big)`, called once from an interrupt.
fn stock_file(big_endian: bool, pointer_size: usize, struct_size: usize) -> Vec<u8> {
    let number = |value: u64, size: usize| match big_endian {
        true => value.to_be_bytes()[8 - size..].to_vec(),
        false => value.to_le_bytes()[..size].to_vec(),
    };
    let word = |value: usize| number(value as u64, 4);
    let mut file = [
        b"RTEMS-TRACE\0".to_vec(),
        word(0x1122_3344),
        word(1),
        b"f\0".to_vec(),
        word(5),
    ]
    .concat();
    for (size, name) in [
        (pointer_size, "char*"),
        (1, "bool"),
        (2, "short"),
        (8, "long long"),
        (struct_size, "struct big"),
    ] {
        file.extend([&word(size), name.as_bytes(), b"\0"].concat());
    }
    let arguments = [
        vec![1],
        number(0xFFFE, 2),
        number(1 << 40, 8),
        vec![0xAB; struct_size],
    ]
    .concat();
    for (flags, seconds, values) in [
        (1 << 31, 0, arguments),
        (3 << 30, 2, number(0x10 << (6 * pointer_size), pointer_size)),
    ] {
        let header = [
            flags | (24 + values.len()) << 16,
            0x0a01_0001,
            200 << 8 | 7,
            0,
            seconds,
            5,
        ];
        file.extend(header.map(word).concat());
        file.extend(&values);
        file.resize(
            file.len() + values.len().next_multiple_of(4) - values.len(),
            0,
        );
    }
    file
}

#[test]
fn a_real_file_is_listed_as_rtems_lists_it_with_record_0() {
    let report = tld()
        .arg("report")
        .arg(repository("tests/traces/rtems-stock.bin"))
        .succeeds();
    let listing = fs::read_to_string(repository("tests/traces/rtems-stock.txt")).unwrap();
    let lines: Vec<&str> = report.stdout.lines().collect();
    assert!(
        lines[0]
            .contains("[  2/  2] > rtems_shell_init((const char*) 0x4007fc48, (size_t) 00005000,")
    );
    assert_eq!(lines[1..], listing.lines().skip(4).collect::<Vec<_>>());
    assert_eq!(report.stderr, "");
}

#[test]
fn either_byte_order_and_pointer_width_is_read() {
    for (big_endian, pointer_size, pointer) in [
        (false, 4, "0x10000000"),
        (true, 4, "0x10000000"),
        (false, 8, "0x10000000000000"),
        (true, 8, "0x10000000000000"),
    ] {
        let file = saved(&stock_file(big_endian, pointer_size, 3));
        let expected = format!(
            "    0:00:00.000000005          0 *0a010001 [200/  7] > f((bool) 01, (short) fffe, \
             (long long) 0000010000000000, (struct big) ababab)\n    \
             0:00:08.589934597          0 *0a010001 [200/  7] < f => (char*) {pointer}\n"
        );
        assert_eq!(
            tld().arg("report").arg(file.path()).succeeds().stdout,
            expected
        );
        assert_eq!(
            events(file.path())[0]["args"],
            json!([true, -2, 1u64 << 40, "ababab"])
        );
    }
}

#[test]
fn a_record_too_long_for_its_length_field_is_read() {
    let events = events(saved(&stock_file(true, 4, 4400)).path());
    assert_eq!(events[0]["args"][3], "ab".repeat(4400));
    assert_eq!(events[1]["ret"], "0x10000000");
}

#[test]
fn damage_is_skipped_and_told() {
    let whole = fs::read(repository("tests/traces/rtems-stock.bin")).unwrap();
    let intact = events(saved(&whole).path());
    let mut bytes = whole[..whole.len() - 10].to_vec();
    bytes[5000..5200].fill(0);
    let file = saved(&bytes);
    let warning = tld().arg("report").arg(file.path()).succeeds().stderr;
    assert!(
        warning.contains("is damaged") && warning.contains("2 places"),
        "{warning}"
    );
    let found = events(file.path());
    assert!(
        found.len() >= 239 && found.iter().all(|event| intact.contains(event)),
        "{found:#?}"
    );

    let error = tld().arg("report").arg(saved(&whole[..700]).path()).fails();
    assert!(error.contains("is cut or damaged at byte"), "{error}");
}
