//! Captures and callers from a trace that cannot be trusted.

use trace_buffer::format::record;

use super::everything;
use crate::decode::builder::{Builder, INT, LONG_LONG, POINTER};
use crate::export::tsdl;
use crate::schema::call_sites::{CallSites, Place, Site};
use crate::schema::{Capture, CaptureForm, TypeId, TypeKind};

fn capture(form: CaptureForm, ty: TypeId) -> Capture {
    Capture {
        expression: "\x1b[2J\n".into(),
        path: String::new(),
        at_return: false,
        form,
        ty,
        bits: None,
        most: 16,
    }
}

#[test]
fn any_form_of_any_type_and_length_is_one_line_of_plain_text() {
    use CaptureForm::{Elements, Skipped, Slice, String, Text, Value};
    let builder = &mut Builder::new();
    let letter = builder.add_type("char", 1, TypeKind::Integer { signed: true });
    let [text, numbers] = [(letter, 4), (INT, 16)].map(|(element, size)| {
        builder.add_type("x[4]", size, TypeKind::Array { element, count: 4 })
    });
    let mut probes = Vec::new();
    for form in [Value, Elements, Text, String, Slice, Skipped] {
        for ty in [INT, LONG_LONG, POINTER, text, numbers] {
            let probe = builder.function("f", &[("n", INT)], None);
            let bits = (ty == LONG_LONG).then_some((7, 128));
            let extras = &mut builder.schema.probes[probe].extras;
            extras.captures = vec![Capture {
                bits,
                ..capture(form, ty)
            }];
            extras.has_caller = true;
            probes.push(probe);
        }
    }
    // It is inlined in itself.
    builder.schema.call_sites = CallSites {
        names: vec!["\x1b]0;\n".into()],
        places: vec![Place(0, Some(0), None, Some(0))],
        sites: vec![Site(1, None, 0, false)],
        jumped_to: Vec::new(),
    };
    let lengths = [0, 1, 4, 7, 16];
    for (&probe, length) in probes
        .iter()
        .flat_map(|it| lengths.map(|length| (it, length)))
    {
        let held = builder.text(&[0x1b; 16][..length], record::TEXT_CUT);
        let values = [builder.words(&[0x1b1b_1b1b, 1]), held].concat();
        builder.record(record::entry(probe), &values);
    }

    let trace = builder.open();
    for format in ["text", "tree", "json"] {
        let lines = everything(&trace, format);
        let calls = lines.iter().filter(|line| line.contains("inlined"));
        assert_eq!(calls.count(), probes.len() * lengths.len());
        assert!(!lines.concat().contains(char::is_control), "{format}");
    }
    let mut events = trace.events();
    while let Some(event) = events.next_event().unwrap() {
        assert!(!tsdl::event(0, &event.record().unwrap()).contains('\x1b'));
    }
}

#[test]
fn captures_beyond_the_limits_are_refused() {
    let plain = capture(CaptureForm::Value, INT);
    let with = |change: fn(&mut Capture), count| {
        let mut capture = plain.clone();
        change(&mut capture);
        vec![capture; count]
    };
    for (captures, reason) in [
        (with(|_| {}, 129), "more than 128 captures"),
        (with(|it| it.ty = TypeId(99), 1), "type 99"),
        (with(|it| it.most = u32::MAX, 1), "impossible size"),
        (with(|it| it.bits = Some((0, 0)), 1), "impossible size"),
    ] {
        let mut builder = Builder::new();
        let probe = builder.function("f", &[], None);
        builder.schema.probes[probe].extras.captures = captures;
        let error = builder.try_open().err().unwrap().to_string();
        assert!(error.contains(reason), "{error}");
    }
}
