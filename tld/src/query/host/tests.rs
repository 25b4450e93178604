//! The language, over a small trace whose every value is known.

use std::sync::Arc;

use super::{Format, Replay, check_for};
use crate::decode::builder::{Builder, INT, LONG_LONG, POINTER, STRING, UNSIGNED};
use crate::error::{Result, Source};
use crate::export::View;
use crate::export::filter::Selection;
use crate::query::parse::{MAX_DEPTH, parse};
use crate::schema::{Alias, AliasArg, Enumerator, TypeKind};

fn sample() -> Builder {
    let mut trace = Builder::new();
    let values = vec![Enumerator {
        name: "BUSY".into(),
        value: 3,
    }];
    let signed = true;
    let status = trace.add_type("enum status", 4, TypeKind::Enum { signed, values });
    let blob = trace.add_type("struct blob", 4, TypeKind::Opaque);
    let open = trace.function("open", &[("path", STRING), ("time", INT)], Some(status));
    let take = trace.function(
        "take",
        &[("pool", POINTER), ("size", UNSIGNED)],
        Some(POINTER),
    );
    let add = trace.static_probe("app", "add", &[("n", LONG_LONG)]);
    trace.function("odd", &[("blob", blob)], None);
    trace.schema.probes[take].provider = "heap".into();
    trace.schema.probes[take].alias = Some(Alias {
        name: "alloc".into(),
        locking: Default::default(),
        args: vec![AliasArg {
            name: "bytes".into(),
            index: 1,
        }],
    });
    trace.read_only = vec![(0x100, b"/etc\0=a,\"b\"\x1b\0".into())];
    trace
        .task(7)
        .at(100)
        .entry(open, &[0x100, -2])
        .at(150)
        .exit(open, &[3]);
    trace.task(9).at(200).entry(open, &[0x105, 1]);
    trace
        .at(210)
        .entry(take, &[0x40, 0xffff_ffff])
        .at(240)
        .exit(take, &[0x8000_0000]);
    trace.at(300).exit(open, &[0]);
    for value in [2, 4, 4, 4, 5, 5, 7, 9, -1, 40] {
        trace.entry(add, &[value]);
    }
    trace
}

/// The output and the warnings.
fn ask(trace: &mut Builder, program: &str, format: Format) -> Result<(String, String)> {
    let trace = trace.open();
    let source = Source {
        name: "test".into(),
        text: program.into(),
    };
    let script = check_for(&parse(Arc::new(source))?, &trace.schema)?;
    let (filter, mut out) = (Selection::default().filter(&trace.schema), Vec::new());
    let mut replay = Replay::new(&trace, &filter, &script, format, &mut out);
    let mut events = trace.events();
    while let Some(event) = events.next_event()? {
        replay.event(&event).unwrap();
    }
    replay.finish().unwrap();
    let late = replay.warnings();
    let warnings = script.warnings.iter().chain(&late).map(|w| w.as_warning());
    Ok((String::from_utf8(out).unwrap(), warnings.collect()))
}

fn answer(program: &str) -> String {
    let (output, warnings) = ask(&mut sample(), program, Format::Text).unwrap();
    assert_eq!(warnings, "", "{program}");
    output
}

#[test]
fn clauses_see_their_probes() {
    for (program, expected) in [
        (
            "fbt:open: { print probe, pid, time, arg1, args.time }",
            "fbt:open:entry 7 100 -2 -2\nfbt:open:return 7 150 -2 -2\n\
             fbt:open:entry 9 200 1 1\nfbt:open:return 9 300 1 1\n",
        ),
        (
            "\"*:o?en:ret*\", :open:return { print duration, retval, arg9 }",
            "50 3 3\n100 0 0\n",
        ),
        (
            ":open:return if retval == BUSY { print (string)path }",
            "/etc\n",
        ),
        (
            "heap:alloc:return { print arg0, bytes, hex(retval) }",
            "4294967295 4294967295 0x80000000\n",
        ),
        (
            ":take:entry { print probe, arg0, size }",
            "heap:alloc:entry 64 4294967295\n",
        ),
        (
            "open if (string)arg0 < \"=\" && probe != \"\" { print(pid, (string)(arg0 + 1)) }",
            "7 etc\n7 etc\n",
        ),
        (
            "app:add { if n < 0 { exit() } else if n > 5 { print n } } END { print probe }",
            "7\n9\nEND\n",
        ),
        (
            "app:add if n == 5 { start() } app:add if n == 9 { stop() } add { print n }",
            "5\n5\n7\n9\n",
        ),
        (
            "add { $odd += n % 2; total += $odd } END { print total }",
            "3\n",
        ),
        (
            "END { print a, b } add { a = b } BEGIN { b = \"x\" \"y\" }",
            "xy xy\n",
        ),
        (
            "BEGIN { print i++, ++i, i <<= 3, (i, 5), sizeof(u16), sizeof i }",
            "0 2 16 5 2 8\n",
        ),
        (
            "#!/usr/bin/env tld\n/* a */ BEGIN// b\n{ print; printf(\"%d\", '\\n'); @ = 1 };",
            "\n10\n@  1\n",
        ),
    ] {
        assert_eq!(answer(program), expected, "{program}");
    }
}

#[test]
fn what_c_leaves_undefined_has_a_result() {
    for (expression, expected) in [
        ("7 / 0, 7 % 0", "0 7"),
        (
            "(-2147483647 - 1) / -1, (-2147483647 - 1) % -1",
            "-2147483648 0",
        ),
        ("(s64)(1ul << 63) / -1", "-9223372036854775808"),
        ("2147483647 + 1, 1 << 31", "-2147483648 -2147483648"),
        ("1 << 32, 1l << 64, -8 >> 99, 8u >> 32", "0 0 -1 0"),
        ("1 << -1, -1 >> -1, 1 << 0x100000000", "0 -1 0"),
    ] {
        let output = answer(&format!("BEGIN {{ print {expression} }}"));
        assert_eq!(output.trim_end(), expected, "{expression}");
    }
}

#[test]
fn tables_are_sorted_and_aligned() {
    let program =
        "add if n > 0 && n < 10 { @s = std(n); @a[n > 4] = avg(-n); @m[0] = min(n); @x = max(n) }
        ::entry { @by[probe, pid - 8] = count(); @sum = sum(time) }
        add { @h = hist(n) }";
    let expected = "\
s  5.000  2.000
a  0  -3.500
a  1  -6.500
m  0  2
x  9
by  fbt:open:entry    -1  1
by  fbt:open:entry     1  1
by  heap:alloc:entry   1  1
sum  510
h      <0  1  #######
h       0  0
h       1  0
h    2..3  1  #######
h    4..7  6  ########################################
h   8..15  1  #######
h  16..31  0
h  32..63  1  #######
";
    assert_eq!(answer(program), expected);
}

#[test]
fn means_and_deviations_are_exact_at_any_size() {
    let of = |points: &[&str]| {
        let adds: String = points.iter().map(|p| format!("@ = std({p});")).collect();
        answer(&format!("BEGIN {{ {adds} }}"))
    };
    let (least, most) = ("(s64)(1ul << 63)", "~0ul");
    assert_eq!(
        of(&[most, most, "0ul", "0ul"]),
        "@  9223372036854775807.500  9223372036854775807.500\n"
    );
    assert_eq!(
        of(&[least, least, least]),
        "@  -9223372036854775808.000  0.000\n"
    );
    assert_eq!(
        of(&["1l << 60", "(1l << 60) + 1", "(1l << 60) + 1"]),
        "@  1152921504606846976.667  0.471\n"
    );
    let mut ties = ["0"; 16];
    ties[0] = "1";
    assert_eq!(of(&ties), "@  0.062  0.242\n");
    ties[0] = "-3";
    assert_eq!(of(&ties), "@  -0.188  0.726\n");
}

#[test]
fn json_and_csv_keep_text_as_text() {
    let program = r#":open:entry if pid == 9 { printf "%s %x\n", (string)arg0, -1;
        @[(string)arg0, hex(10)] = std(3); @h = hist(-1) }"#;
    let output = |format| ask(&mut sample(), program, format).unwrap().0;
    assert_eq!(
        output(Format::Json),
        r#"{"kind":"print","text":"=a,\"b\"\\x1b ffffffff\n","values":["=a,\"b\"\u001b",-1]}
{"kind":"row","name":"@","keys":["=a,\"b\"\u001b","0xa"],"value":3.000,"deviation":0.000}
{"kind":"row","name":"h","keys":[],"from":null,"to":-1,"value":1}
"#
    );
    assert_eq!(
        output(Format::Csv),
        "\"'=a,\"\"b\"\"\x1b\",-1\n'@,\"'=a,\"\"b\"\"\x1b\",0xa,3.000,0.000\nh,,-1,1\n"
    );
    assert!(!output(Format::Text).contains('\x1b'));
}

#[test]
fn an_incomplete_answer_says_so() {
    let mut trace = sample();
    trace.entry(0, &[0x999, 0]).lost(5).exit(0, &[0]);
    let program =
        ":open:entry { $s = (string)arg0; arg7 + priority } :open:return { @ = sum(duration) }";
    let (output, warnings) = ask(&mut trace, program, Format::Text).unwrap();
    assert_eq!(output, "@  150\n");
    for part in [
        "lost 5 records",
        "skipped 1 return ",
        "lacks 1 string",
        "has `arg7`",
        "no priorities",
    ] {
        assert!(warnings.contains(part), "{part}: {warnings}");
    }
}

#[test]
fn an_answer_from_no_record_says_so() {
    let program = "odd { n++ } END { print n }";
    let (output, warnings) = ask(&mut sample(), program, Format::Text).unwrap();
    assert_eq!(output, "0\n");
    assert!(warnings.contains("were not enabled"), "{warnings}");
    assert_eq!(answer("odd, open if 0 { print 1 }"), "");
}

#[test]
fn errors_point_at_the_spot() {
    // The spot is between « and ».
    for (program, message) in [
        ("«»", "expected a probe"),
        ("open «print» 1", "expected `{`"),
        ("open { print 1«»", "expected `}`"),
        ("open { print 1 «2» }", "expected `;` or `}`"),
        ("open { «pritn» 1 }", "did you mean `print`?"),
        ("open { print 1 + «}» ", "expected a value"),
        ("open { print «\"é }»", "never ends"),
        ("open { print \"«\\q»\" }", "escapes"),
        ("open { print «1.5» }", "no floating point"),
        ("open { print «18446744073709551616» }", "more than 64 bits"),
        ("open { print «“»a” }", "straight quotation"),
        ("«\x1b»[1mopen {}", "colour codes"),
        ("open { print «(int)» arg0 }", "unknown type `int`"),
        ("open { print («unsigned» char)arg0 }", "use u8, u16"),
        ("open «/»arg0 > 1/ {}", "if PREDICATE"),
        ("«:open:exit» {}", "did you mean `:open:return`?"),
        ("open { print «timestamp» }", "did you mean `time`?"),
        ("open { @a = «quantize(1)» }", "did you mean `hist`?"),
        ("open { print «*arg0» }", "link with --capture"),
        ("open { print «&»arg0 }", "no `&`"),
        ("«fbt:opne:entry» {}", "did you mean `fbt:open:entry`?"),
        ("«haep::» {}", "did you mean `heap::`?"),
        ("«app:add:entry» {}", "write `app:add`"),
        ("open { print «pdi» }", "did you mean `pid`?"),
        ("open { print «paht» }", "did you mean `path`?"),
        ("open { total = 1; print «totl» }", "did you mean `total`?"),
        ("open { $a = 1 } open { print «$a» }", "unknown variable"),
        (":open:entry { print «retval» }", "return value"),
        (":open:entry { print «duration» }", "only a return"),
        ("odd { print «blob» }", "struct blob"),
        ("open if «pid» = 1 {}", "compare with `==`"),
        ("open if «n = 1» {}", "compare with `==`"),
        ("open if «arg0 == \"a\"» {}", "(string)arg0"),
        ("open if «probe» {}", "found a string"),
        ("open { a = «1»; a = probe }", "holds a string"),
        (
            "open { @a[probe] = 1; @a[«1»] = 1 }",
            "is a string elsewhere",
        ),
        ("open { @a[1] = 1; «@a[1, 2]» = 1 }", "has 1 key, not 2"),
        ("open { @a = count(); «@a» = sum(1) }", "is `count()` above"),
        ("open { «@a += count()» }", "cannot be combined"),
        ("open { «a» = count() }", "write `@a`"),
        ("open { @a = «cuont()» }", "did you mean `count`?"),
        ("open { @a = avg(1); print «@a» }", "not an integer"),
        ("open { printf «\"%f\"», 1 }", "no `%f`"),
        ("open { printf «\"%d %d\"», 1 }", "more conversions"),
        ("open { printf \"%s\", «arg0» }", "needs a string"),
        ("open { printf \"%d\", 1, «2» }", "no conversion"),
        ("BEGIN { «stop()» }", "needs a probe"),
    ] {
        let (before, rest) = program.split_once('«').unwrap();
        let (spot, after) = rest.split_once('»').unwrap();
        let text = [before, spot, after].concat();
        let error = ask(&mut sample(), &text, Format::Text)
            .unwrap_err()
            .to_string();
        let marks = format!(
            "| {}{}",
            " ".repeat(before.len()),
            "^".repeat(spot.chars().count().max(1))
        );
        let is_marked = error.lines().any(|line| {
            let line = line.trim_start();
            line.strip_prefix(&marks)
                .is_some_and(|rest| !rest.starts_with('^'))
        });
        assert!(is_marked && error.contains(message), "{program}\n{error}");
    }
}

#[test]
fn nesting_is_refused_at_the_limit_and_works_below_it() {
    for (open, close) in [
        ("(", ")"),
        ("- ", ""),
        ("", "+x"),
        ("x=", ""),
        ("1?1:", ""),
        ("y[", "]"),
    ] {
        let nested = |depth| {
            let (open, close) = (open.repeat(depth), close.repeat(depth));
            let program = format!("BEGIN {{ x = y[0] = 0; {open}x{close} }}");
            ask(&mut sample(), &program, Format::Text)
        };
        nested(MAX_DEPTH - 1).unwrap();
        let error = nested(20 * MAX_DEPTH).unwrap_err().to_string();
        assert!(error.contains("more than 200 deep"), "{open}{close}");
    }
    let blocks = format!("BEGIN {{ {}", "if 1 {".repeat(20 * MAX_DEPTH));
    let error = ask(&mut sample(), &blocks, Format::Text).unwrap_err();
    assert!(error.to_string().contains("more than 200 deep"));
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(9),
        failure_persistence: None,
        cases: 2000,
        ..Default::default()
    })]

    #[test]
    fn no_program_panics(actions in r#"(print |printf "%[-#0*.]{0,3}[dsxc]",|if |delete |@a|b|\$c|arg0|probe|\(string\)|hex\(|(std|hist|count)\(|[01é"'\\]| ?[-+<,;=?:(){}\[\]]|= ){1,7}"#) {
        let program = format!("open {{ b = 1; {actions} }}");
        if let Err(error) = ask(&mut sample(), &program, Format::Json) {
            assert!(error.to_string().contains("test:1:"), "{error}");
        }
    }
}

#[test]
fn a_value_that_is_not_known_never_reads_as_a_number() {
    let trace = &mut Builder::new();
    let f = trace.function("f", &[("a", INT)], Some(INT));
    let g = trace.function("g", &[("a", INT)], None);
    trace.schema.probes[g].args[0] = crate::schema::Field::unknown("a", INT);
    trace.entry(f, &[1]).exit(f, &[5]).entry(g, &[0]);
    trace.entry(f, &[2]).tail_call(f, 0x40);
    let program = "::entry { print a } :f:return { print retval } :f:return { print a }";
    let (output, warnings) = ask(trace, program, Format::Text).unwrap();
    assert_eq!(output, "1\n5\n1\n2\n2\n");
    assert!(warnings.contains("not known in `g`"), "{warnings}");
    assert!(
        warnings.contains("skipped 1 return whose result"),
        "{warnings}"
    );
}
