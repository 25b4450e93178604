//! Corners of the exports that no small program reaches. `tests/it/viewers.rs` has real traces.

use std::fs;
use std::process::Command;

use prost::Message;
use trace_buffer::format::record;

use super::feed;
use crate::decode::builder::{Builder, INT, STRING};
use crate::export::ctf::Ctf;
use crate::export::filter::Selection;
use crate::export::perfetto::{Perfetto, proto};
use crate::schema::{Aggregate, Enumerator, Field, Member, TypeKind};
use crate::select::Level;

/// What babeltrace2 prints of the export: the events, and the warnings.
fn through_babeltrace(builder: &mut Builder) -> [String; 2] {
    let (trace, folder) = (builder.open(), tempfile::tempdir().unwrap());
    let filter = Selection::default().filter(&trace.schema);
    feed(&trace, &mut Ctf::new(&trace, &filter, folder.path()));
    let mut command = Command::new("babeltrace2");
    command
        .args(["--clock-seconds", "--no-delta", "--fields=loglevel"])
        .arg(folder.path());
    let output = command
        .output()
        .expect("babeltrace2 is missing; run ci/install");
    [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap())
}

#[test]
fn ctf_has_a_stream_for_each_cpu_with_its_levels_and_losses() {
    let b = &mut Builder::new();
    let probe = b.static_probe("web", "packet", &[]);
    b.schema.probes[probe].level = Level::DEBUG;
    b.at(1)
        .entry(probe, &[])
        .lost(4)
        .at(7)
        .entry(probe, &[])
        .cpu(1)
        .irq(true)
        .at(2)
        .entry(probe, &[]);
    let [events, warnings] = through_babeltrace(b);
    let expected = "\
[0.000000001] TRACE_DEBUG (14) web:packet: { cpu_id = 0 }, { task = 0, irq = 0 }, { }
[0.000000002] TRACE_DEBUG (14) web:packet: { cpu_id = 1 }, { task = 0, irq = 1 }, { }
[0.000000007] TRACE_DEBUG (14) web:packet: { cpu_id = 0 }, { task = 0, irq = 0 }, { }
";
    assert_eq!(events, expected, "{warnings}");
    assert!(
        warnings.contains("discarded 4 events between [0.000000001] and [0.000000007]"),
        "{warnings}"
    );
}

#[test]
fn ctf_takes_odd_types_and_names() {
    let b = &mut Builder::new();
    let member = |name: &str, bit_offset| Member {
        name: name.into(),
        ty: INT,
        bit_offset,
        bits: None,
    };
    let aggregate = |members| Aggregate { align: 4, members };
    let values = [("A\"", 1), ("same", 1), ("wide", 300)].map(|(name, value)| Enumerator {
        name: name.into(),
        value,
    });
    let arguments = [
        (
            "a b",
            b.add_type("u128", 16, TypeKind::Integer { signed: false }),
        ),
        (
            "a_b",
            b.add_type(
                "u",
                4,
                TypeKind::Union(aggregate(vec![member("Bool", 0), member("_x", 0)])),
            ),
        ),
        (
            "cut",
            b.add_type(
                "s",
                8,
                TypeKind::Struct(aggregate(vec![member("in", 0), member("out", 32)])),
            ),
        ),
        (
            "none",
            b.add_type("empty", 0, TypeKind::Struct(aggregate(Vec::new()))),
        ),
        ("", b.add_type("blob", 2, TypeKind::Opaque)),
        (
            "e",
            b.add_type(
                "e",
                1,
                TypeKind::Enum {
                    signed: false,
                    values: values.into(),
                },
            ),
        ),
        ("s", STRING),
        ("s_text", STRING),
    ];
    let f = b.function("f", &arguments, None);
    b.schema.probes[f].args[2].kept = 4;
    let bytes = b.words(&[1, 0, 2, 0, 7, 8, 0x0A09, 1, 0, 0x40]);
    let [events, warnings] = through_babeltrace(b.record(record::entry(f), &bytes));
    let fields = "{ a_b = { low = 0x1, high = 0x2 }, a_b_1 = { Bool_0 = 7, _x = 7 }, cut = { in = 8 }, \
                  arg4 = [ [0] = 0x9, [1] = 0xA ], e = ( \"A\\\"\" : container = 1 ), \
                  s = 0x0, s_text_8 = \"(null)\", s_text = 0x40, s_text_text = \"(unknown)\" }\n";
    assert!(events.ends_with(fields), "{events}{warnings}");
}

#[test]
fn a_slice_that_is_written_out_already_still_becomes_an_instant() {
    let mut b = Builder::new();
    let (f, filler) = (
        b.function("f", &[("n", INT)], None),
        b.static_probe("test", &"p".repeat(1000), &[]),
    );
    b.entry(f, &[1]);
    for _ in 0..300 {
        b.entry(filler, &[]);
    }
    let trace = b.lost(2).entry(f, &[2]).open();
    let (filter, file) = (
        Selection::default().filter(&trace.schema),
        tempfile::NamedTempFile::new().unwrap(),
    );
    feed(&trace, &mut Perfetto::new(&trace, &filter, file.as_file()));

    let (bytes, mut kinds) = (fs::read(&file).unwrap(), Vec::new());
    let mut rest = &bytes[..];
    while let [_key, after @ ..] = rest {
        rest = after;
        let item = proto::Packet::decode_length_delimited(&mut rest)
            .unwrap()
            .track_event;
        kinds.extend(
            item.filter(|item| item.name() == "f")
                .map(|item| item.kind as u8),
        );
    }
    assert_eq!(kinds, [proto::INSTANT, proto::SLICE_BEGIN]);
}

#[test]
fn ctf_tells_loss_with_no_empty_packet_but_the_first() {
    for pattern in ["-e", "e-", "-e-", "eee-e-ee-", "-eeee"] {
        let b = &mut Builder::new();
        let probe = b.static_probe("web", "packet", &[]);
        for (time, letter) in pattern.chars().enumerate() {
            match letter {
                'e' => b.at(time as u64).entry(probe, &[]),
                _ => b.lost(3),
            };
        }
        let (trace, folder) = (b.open(), tempfile::tempdir().unwrap());
        let filter = Selection::default().filter(&trace.schema);
        feed(&trace, &mut Ctf::new(&trace, &filter, folder.path()));
        let mut command = Command::new("babeltrace2");
        command.arg(folder.path());
        command.args(["-c", "sink.text.details", "--params", "compact=yes"]);
        let details = String::from_utf8(command.output().unwrap().stdout).unwrap();

        let mut packets = details.split("Packet beginning").skip(2);
        assert!(
            packets.all(|packet| packet.contains("} Event `")),
            "{details}"
        );
        let counts = details.split("Discarded events (").skip(1);
        let counts = counts.map(|rest| rest.split(' ').next().unwrap().parse::<usize>().unwrap());
        assert_eq!(
            (details.matches("} Event `").count(), counts.sum()),
            (
                pattern.matches('e').count(),
                3 * pattern.matches('-').count()
            ),
            "{details}"
        );
    }
}

#[test]
fn ctf_takes_underscores_huge_enumerators_and_what_is_not_known() {
    let b = &mut Builder::new();
    let values = [("LOW", 1), ("TOP", i64::MIN)].map(|(name, value)| Enumerator {
        name: name.into(),
        value,
    });
    let (signed, values) = (false, values.into());
    let flags = b.add_type("flags", 8, TypeKind::Enum { signed, values });
    let arguments = [("_x", INT), ("x", INT), ("y", flags), ("_y", STRING)];
    let f = b.function("f", &arguments, Some(INT));
    b.schema.probes[f].args[3] = Field::unknown("_y", STRING);
    b.entry(f, &[1, 2, i64::MIN, 0]).tail_call(f, 0);
    let [events, warnings] = through_babeltrace(b.exit(f, &[3]));
    let fields: Vec<_> = events.split("irq = 0 }, ").skip(1).collect();
    let expected = [
        "{ _x = 1, x_1 = 2, y = ( <unknown> : container = 9223372036854775808 ), _y = \"\\?\" }",
        "{ ret = \"\\?\", tail = 1 }",
        "{ ret = 3 }",
    ];
    assert_eq!(fields.len(), 3, "{events}{warnings}");
    for (fields, expected) in fields.iter().zip(expected) {
        assert_eq!(fields.lines().next(), Some(expected));
    }
}
