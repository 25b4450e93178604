//! Values that cannot be known, tail calls, and functions that a name alone does not identify.

use serde_json::{Value, json};

use super::{everything, matching, report};
use crate::decode::Trace;
use crate::decode::builder::{Builder, INT, UNSIGNED};
use crate::schema::{Field, Member, TypeKind, Variant};

/// What follows the columns on each line.
fn calls(trace: &Trace, format: &str) -> Vec<String> {
    let (skipped, columns) = if format == "tree" { (1, 45) } else { (0, 53) };
    let lines = everything(trace, format).into_iter().skip(skipped);
    lines.map(|line| line[columns..].to_owned()).collect()
}

/// Each JSON line, less the keys that all have.
fn objects(trace: &Trace) -> Vec<Value> {
    let object = |line: &String| {
        let mut object: Value = serde_json::from_str(line).unwrap();
        for key in ["time_ns", "cpu", "task", "irq", "kind", "provider"] {
            object.as_object_mut().unwrap().remove(key).unwrap();
        }
        object
    };
    everything(trace, "json").iter().map(object).collect()
}

#[test]
fn what_is_not_known_is_shown_as_that() {
    let mut b = Builder::new();
    let f = b.function("f", &[("a", INT), ("b", INT)], Some(INT));
    b.schema.probes[f].args[0] = Field::unknown("a", INT);
    b.schema.probes[f].ret = Some(Field::unknown("", INT));
    let bare = b.function("bare", &[], None);
    b.schema.probes[bare].definition.unknown_signature = true;
    let g = b.function("g", &[], Some(INT));
    b.entry(f, &[0, 2]).exit(f, &[0]);
    b.entry(bare, &[]).exit(bare, &[]);
    let trace = &b.entry(g, &[]).tail_call(g, 0x40).open();

    assert_eq!(
        calls(trace, "text"),
        [
            "> f((int) ?, (int) 00000002)",
            "< f => (int) ?",
            "> bare(?)",
            "< bare => ?",
            "> g()",
            "< g => (int) ?  (tail call)"
        ]
    );
    assert_eq!(
        calls(trace, "tree"),
        ["f(a=?, b=2) = ?", "bare(?) = ?", "g() = ?  (tail call)"]
    );
    assert_eq!(
        objects(trace),
        [
            json!({"name": "f", "args": [null, 2]}),
            json!({"name": "f", "ret": null}),
            json!({"name": "bare", "unknown_signature": true, "args": []}),
            json!({"name": "bare", "unknown_signature": true, "ret": null}),
            json!({"name": "g", "args": []}),
            json!({"name": "g", "ret": null, "tail": true}),
        ]
    );
}

#[test]
fn namesakes_clones_and_shared_addresses_are_told_apart() {
    let mut b = Builder::new();
    for (name, file) in [
        ("init", "src/uart.c"),
        ("init", "src/spi.c"),
        ("poll", "a/io.c"),
        ("poll", "b/io.c"),
        ("copy", "copy.c"),
        ("open", "main.rs"),
    ] {
        let probe = b.function(name, &[], None);
        b.schema.probes[probe].definition.file = Some(file.into());
        b.entry(probe, &[]).exit(probe, &[]);
    }
    b.schema.probes[4].definition.clone = Some("isra.0".into());
    b.schema.probes[5].definition.also = ["a", "b", "c", "d"].map(String::from).into();
    let trace = &b.open();

    assert_eq!(
        calls(trace, "tree").join(" "),
        "init@uart.c() init@spi.c() poll@a/io.c() poll@b/io.c() copy[isra.0]() open|a|b|c|+1()"
    );
    let objects = objects(trace);
    assert_eq!(objects[1], json!({"name": "init", "file": "uart.c"}));
    assert_eq!(objects[9], json!({"name": "copy", "clone": "isra.0"}));
    assert_eq!(objects[11]["also"], json!(["a", "b", "c", "d"]));
    assert_eq!(report(trace, &matching("d"), "json").len(), 2);
}

#[test]
fn an_enum_with_fields_reads_as_in_rust() {
    let mut b = Builder::new();
    let member = |name: &str, ty, word: u32| Member {
        name: name.into(),
        ty,
        bit_offset: word * 32,
        bits: None,
    };
    let variant = |name: &str, tag, members| Variant {
        name: name.into(),
        tag,
        members,
    };
    let kind = TypeKind::Variants {
        tag: Some(member("", UNSIGNED, 0)),
        variants: vec![
            variant("Some", None, vec![member("__0", INT, 1)]),
            variant("None", Some(0), vec![]),
            variant("Move", Some(1), vec![member("x", INT, 1)]),
        ],
    };
    let ty = b.add_type("Command", 8, kind);
    let f = b.function("f", &[("a", ty), ("b", ty), ("c", ty)], None);
    let trace = &b.entry(f, &[8 << 32 | 5, 9 << 32, -1 << 32 | 1]).open();

    assert_eq!(
        calls(trace, "tree"),
        ["f(a=Some(8), b=None, c=Move{x=-1}) ..."]
    );
    assert_eq!(
        objects(trace)[0]["args"],
        json!([{"Some": 8}, "None", {"Move": {"x": -1}}])
    );
}
