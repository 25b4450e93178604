//! What is refused, and why.

use trace_buffer::format::{self, frame};

use super::{open, summary};
use crate::decode::builder::{Builder, INT};
use crate::decode::{Decoded, Ending};
use crate::schema::{Aggregate, Alias, AliasArg, Member, Schema, TypeId, TypeKind};

fn refusal(bytes: Vec<u8>) -> String {
    open(bytes).err().expect("it should be refused").to_string()
}

#[test]
fn a_newer_version_is_refused_by_name() {
    let mut bytes = Builder::new().bytes();
    bytes[8] = 3;
    let error = refusal(bytes);
    assert!(
        error.contains("format version 3") && error.contains("up to version 2"),
        "{error}"
    );

    // With the header gone, the schema still says so, whatever else it has become.
    let schema = Builder::new().chunks(frame::SCHEMA, 0, br#"{"format":3,"probes":7}"#);
    assert!(refusal(schema.concat()).contains("format version 3"));
}

#[test]
fn other_files_are_told_apart() {
    assert!(refusal(Vec::new()).contains("is empty"));
    assert!(refusal(b"[tracer]\nname = mine\n".to_vec()).contains("is not a trace"));
    assert!(refusal(format::file_header(false, 4).to_vec()).contains("no whole schema"));
    let builder = Builder::new();
    let huge = builder.frame(frame::SCHEMA, &builder.words(&[0, 0, 0, u32::MAX]));
    assert!(refusal(huge).contains("the limit is 67108864"));
}

#[test]
fn a_schema_that_would_mislead_the_reader_is_refused() {
    let check = |spoil: fn(&mut Schema), reason: &str| {
        let mut builder = Builder::new();
        builder.function("f", &[("n", INT)], None);
        spoil(&mut builder.schema);
        let error = refusal(builder.bytes());
        assert!(error.contains(reason), "{error}");
    };
    check(|schema| schema.clock.bits = 0, "has 0 bits");
    check(
        |schema| {
            schema.types.0[0].name = "int".repeat(20_000);
            schema.probes[0].args = vec![schema.probes[0].args[0].clone(); 1000];
        },
        "more than 1048576 parts",
    );
    check(|schema| schema.probes[0].args[0].ty = TypeId(99), "type 99");
    check(
        |schema| schema.probes[0].args[0].kept = u32::MAX,
        "more than 65536 bytes",
    );
    check(
        |schema| schema.types.0[0].kind = TypeKind::Complex { part: INT },
        "not before it",
    );
    check(
        |schema| {
            let args = vec![AliasArg {
                name: "size".into(),
                index: 1,
            }];
            schema.probes[0].alias = Some(Alias {
                name: "alloc".into(),
                locking: Default::default(),
                args,
            });
        },
        "an argument that is not there",
    );
}

#[test]
fn a_type_with_too_many_parts_is_shown_as_bytes() {
    let mut builder = Builder::new();
    let mut ty = INT;
    for _ in 0..17 {
        let member = Member {
            name: "m".into(),
            ty,
            bit_offset: 0,
            bits: None,
        };
        ty = builder.add_type(
            "u",
            4,
            TypeKind::Union(Aggregate {
                align: 4,
                members: vec![member; 2],
            }),
        );
    }
    let f = builder.function("f", &[("u", ty)], None);
    let trace = builder.entry(f, &[1]).open();
    let mut events = trace.events();
    let record = events.next_event().unwrap().unwrap().record().unwrap();
    assert_eq!(
        record.arguments().next().unwrap().value.decode(),
        Decoded::Bytes(&[1, 0, 0, 0])
    );
}

#[test]
fn a_long_schema_is_put_together_from_both_copies() {
    let mut builder = Builder::new();
    let f = builder.function(&"f".repeat(5000), &[], None);
    let mut parts = builder.entry(f, &[]).parts();
    parts.remove(parts.len() - 2);
    parts.remove(1);
    assert_eq!(summary(&open(parts.concat()).unwrap()).len(), 1);
}

#[test]
fn the_last_end_frame_says_how_the_run_ended() {
    let builder = &mut Builder::new();
    let mut parts = builder.parts();
    assert_eq!(open(parts.concat()).unwrap().ending, Ending::Normal);
    parts.extend(builder.chunks(frame::END, 0, b"a hard fault"));
    assert_eq!(
        open(parts.concat()).unwrap().ending,
        Ending::Told("a hard fault".into())
    );
    parts.truncate(parts.len() - 2);
    let trace = open(parts.concat()).unwrap();
    assert_eq!(trace.ending, Ending::Unknown);
    assert!(trace.warnings()[0].contains("has no end"));
}
