//! Values of every type, in both byte orders.

use trace_buffer::format::record;

use super::everything;
use crate::decode::builder::{Builder, INT, STRING};
use crate::schema::{Aggregate, Enumerator, Member, TypeKind};
use crate::select::Point;

/// The arguments of each record, as JSON, the tree and the text show them.
fn shown(builder: &mut Builder) -> [Vec<String>; 3] {
    let trace = builder.open();
    [("json", "\"args\":"), ("tree", " f("), ("text", " f(")].map(|(format, start)| {
        let lines = everything(&trace, format);
        let rests = lines.iter().filter_map(|line| line.split_once(start));
        rests
            .map(|(_, rest)| rest.trim_end_matches(" ..."))
            .map(|rest| rest[..rest.len() - 1].to_owned())
            .collect()
    })
}

fn in_both_orders(test: impl Fn(&mut Builder)) {
    for big_endian in [false, true] {
        let mut builder = Builder::new();
        builder.schema.big_endian = big_endian;
        test(&mut builder);
    }
}

#[test]
fn scalars() {
    in_both_orders(|b| {
        let values = vec![Enumerator {
            name: "DOWN".into(),
            value: -1,
        }];
        let colour = b.add_type(
            "e",
            1,
            TypeKind::Enum {
                signed: true,
                values,
            },
        );
        let types = [
            b.add_type("i8", 1, TypeKind::Integer { signed: true }),
            b.add_type("u16", 2, TypeKind::Integer { signed: false }),
            b.add_type("u128", 16, TypeKind::Integer { signed: false }),
            b.add_type("bool", 1, TypeKind::Bool),
            colour,
            colour,
            b.add_type("float", 4, TypeKind::Float),
        ];
        let f = b.function("f", &types.map(|ty| ("", ty)), None);
        let [json, tree, text] =
            shown(b.entry(f, &[-128, 65535, -1, 1, -1, 5, 0.1f32.to_bits().into()]));
        let most = u128::MAX;
        assert_eq!(
            json,
            [format!(
                r#"[-128,65535,{most},true,"DOWN",5,0.10000000149011612]"#
            )]
        );
        assert_eq!(tree, [format!("-128, 65535, {most}, true, DOWN, 5, 0.1")]);
        assert_eq!(
            text,
            [format!(
                "(i8) 80, (u16) ffff, (u128) {most:x}, (bool) 01, (e) ff, (e) 05, (float) 0.1"
            )]
        );
    });
}

#[test]
fn floats_of_every_width() {
    let cases: [(TypeKind, u32, u128, &str); 10] = [
        (TypeKind::Float, 2, 0xC100, "-2.5"),
        (TypeKind::Float, 2, 0x0001, "5.960464477539063e-8"),
        (TypeKind::Float, 8, f64::NAN.to_bits().into(), r#""NaN""#),
        (
            TypeKind::Float,
            8,
            f64::NEG_INFINITY.to_bits().into(),
            r#""-Infinity""#,
        ),
        (TypeKind::Float, 8, 1e300f64.to_bits().into(), "1e300"),
        (TypeKind::Float, 16, 0x3FFF_8000 << 96, "1.5"),
        (TypeKind::Float, 16, 0x43FE << 112, "8.98846567431158e307"),
        (
            TypeKind::Float,
            16,
            0x7000 << 112,
            r#""00000000000000000000000000000070""#,
        ),
        (TypeKind::ExtendedFloat, 16, 0xDEAD_C000_A000 << 48, "-2.5"),
        (
            TypeKind::ExtendedFloat,
            12,
            0x7FFF_8000 << 48,
            r#""Infinity""#,
        ),
    ];
    for (kind, size, bits, expected) in cases {
        let b = &mut Builder::new();
        let ty = b.add_type("float", size, kind);
        let f = b.function("f", &[("x", ty)], None);
        let [json, ..] = shown(b.record(record::entry(f), &bits.to_le_bytes()[..size as usize]));
        assert_eq!(json, [format!("[{expected}]")]);
    }
}

#[test]
fn structs_with_bit_fields_whole_and_cut() {
    in_both_orders(|b| {
        let member = |name: &str, ty, bit_offset, bits| Member {
            name: name.into(),
            ty,
            bit_offset,
            bits,
        };
        let pair = b.add_type(
            "int[2]",
            8,
            TypeKind::Array {
                element: INT,
                count: 2,
            },
        );
        let members = vec![
            member("low", INT, 0, Some(3)),
            member("high", INT, 3, Some(9)),
        ];
        let flags = b.add_type("", 4, TypeKind::Struct(Aggregate { align: 4, members }));
        let members = vec![
            member("", flags, 0, None),
            member("v", pair, 32, None),
            member("z", INT, 96, None),
        ];
        let whole = b.add_type("s", 16, TypeKind::Struct(Aggregate { align: 4, members }));
        let f = b.function("f", &[("", whole), ("", whole)], None);
        b.schema.probes[f].args[1].kept = 10;
        let packed = if b.schema.big_endian {
            0b110 << 29 | 200 << 20
        } else {
            0b110 | 200 << 3
        };
        let bytes = b.words(&[packed, 1, 2, 3, packed, 4, 0]);
        let [json, tree, _] = shown(b.record(record::entry(f), &bytes));
        let first = r#"{"low":-2,"high":200,"v":[1,2],"z":3}"#;
        assert_eq!(
            json,
            [format!(
                r#"[{first},{{"low":-2,"high":200,"v":[4,null],"z":null}}],"cut":[1]"#
            )]
        );
        assert_eq!(
            tree,
            ["{{low=-2, high=200}, v=[1, 2], z=3}, {{low=-2, high=200}, v=[4, ...], ...}"]
        );
    });
}

#[test]
fn strings_are_captured_or_constant_and_stay_text() {
    in_both_orders(|b| {
        let f = b.function("f", &[("", STRING), ("", STRING)], None);
        b.schema.probes[f].args[0].text = 16;
        b.read_only = vec![
            (0, b"null\0".to_vec()),
            (0x100, b"ab".to_vec()),
            (0x102, b"c\0open".to_vec()),
        ];
        for (addresses, text, flags) in [
            ([0x9, 0x101], &b"\"\\\n\x1b[0m\xff\xc3\xa9\xc2\x9b"[..], 0),
            ([0x9, 0x104], b"long", record::TEXT_CUT),
            ([0, 0x108], b"", record::TEXT_NULL),
        ] {
            let bytes = [b.scalars(f, Point::Entry, &addresses), b.text(text, flags)].concat();
            b.record(record::entry(f), &bytes);
        }
        let [json, tree, text] = shown(b);
        let expected = [
            r#"["0x9","0x101"],"strings":["\"\\\n\u001b[0m�é\u009b",null]"#,
            r#"["0x9","0x104"],"strings":["long",null],"cut":[0]"#,
            r#"["0x0","0x108"],"strings":[null,null]"#,
        ];
        assert_eq!(json, expected);
        assert_eq!(
            tree,
            [
                r#""\"\\\n\x1b[0m\xffé\u009b", "bc""#,
                r#""long"..., "open"..."#,
                "0x0, 0x108"
            ]
        );
        assert_eq!(
            text[1],
            r#"(const char*) 0x9 "long"..., (const char*) 0x104 "open"..."#
        );
    });
}
