//! Text, JSON and the tree, their filters and their notes.

use trace_buffer::format::record;

use super::{everything, matching, report};
use crate::decode::builder::{Builder, INT, POINTER};
use crate::decode::{TaskState, Trace};
use crate::export::filter::Selection;
use crate::export::notes::{Detail, Notes};
use crate::schema::Alias;
use crate::select::{Level, Levels};

fn sample() -> Builder {
    let mut b = Builder::new();
    let f = b.function("f", &[("a", INT), ("b", INT)], Some(INT));
    let free = b.function("free", &[("", POINTER)], None);
    let packet = b.static_probe("web", "packet", &[("size", INT)]);
    b.schema.probes[free].provider = "heap".into();
    b.schema.probes[free].alias = Some(Alias {
        name: "release".into(),
        locking: Default::default(),
        args: Vec::new(),
    });
    b.schema.probes[packet].level = Level::new(10).unwrap();
    b.task(0x0a01_0002)
        .at(1200)
        .entry(f, &[1, -2])
        .at(1250)
        .entry(free, &[0x20]);
    b.irq(true)
        .at(1260)
        .entry(packet, &[3])
        .irq(false)
        .at(1300)
        .exit(free, &[]);
    b.at(3_723_000_001_200)
        .exit(f, &[-1])
        .entry(f, &[0, 0])
        .lost(12)
        .task(7)
        .exit(f, &[5]);
    b
}

#[test]
fn text_has_the_columns_of_rtrace() {
    let expected = [
        "    0:00:00.000001200          0  0a010002 [  0/  0] > f((int) 00000001, (int) fffffffe)",
        "    0:00:00.000001250         50  0a010002 [  0/  0] > free((void*) 0x20)",
        "    0:00:00.000001260         10 *0a010002 [  0/  0] ! web:packet((int) 00000003)",
        "    0:00:00.000001300         40  0a010002 [  0/  0] < free",
        "    1:02:03.000001200 3722999999900  0a010002 [  0/  0] < f => (int) ffffffff",
        "    1:02:03.000001200          0  0a010002 [  0/  0] > f((int) 00000000, (int) 00000000)",
        "    1:02:03.000001200             -- 12 records lost --",
        "    1:02:03.000001200          0  00000007 [  0/  0] < f => (int) 00000005",
    ];
    assert_eq!(everything(&sample().open(), "text"), expected);
}

#[test]
fn json_has_four_kinds() {
    let lines = everything(&sample().marker(record::PAUSE).open(), "json");
    let expected = [
        r#"{"time_ns":1200,"cpu":0,"task":167837698,"irq":false,"kind":"entry","provider":"fbt","name":"f","args":[1,-2]}"#,
        r#"{"time_ns":1260,"cpu":0,"task":167837698,"irq":true,"kind":"probe","provider":"web","name":"packet","args":[3]}"#,
        r#"{"time_ns":1300,"cpu":0,"task":167837698,"irq":false,"kind":"exit","provider":"heap","name":"free","probe":"heap:release:return"}"#,
        r#"{"time_ns":3723000001200,"cpu":0,"task":0,"irq":false,"kind":"lost","count":12}"#,
        r#"{"time_ns":3723000001200,"cpu":0,"task":7,"irq":false,"kind":"exit","provider":"fbt","name":"f","ret":5}"#,
    ];
    assert_eq!([0, 2, 3, 6, 7].map(|index| &lines[index]), expected);
    assert_eq!(lines.len(), 8);
}

#[test]
fn priorities_and_cpus_show_where_there_are_any() {
    let mut b = Builder::new();
    b.schema.rings.cpus = 2;
    b.context.state = Some(TaskState {
        priority: 1,
        real_priority: 100,
        state: 8,
    });
    let f = b.function("f", &[], None);
    let trace = b.cpu(1).entry(f, &[]).open();
    assert!(everything(&trace, "text")[0].ends_with("[  1/100] > f()  [cpu 1]"));
    assert!(
        everything(&trace, "json")[0].contains(r#""priority":1,"real_priority":100,"state":8"#)
    );
}

#[test]
fn filters_choose_lines_and_never_hide_loss() {
    let trace = &sample().open();
    let all = everything(trace, "text");
    let check = |selection: Selection, indices: &[usize]| {
        let expected: Vec<String> = indices.iter().map(|&index| all[index].clone()).collect();
        assert_eq!(report(trace, &selection, "text"), expected);
    };
    let (any, module) = (Selection::default, Level::new(10).unwrap());
    check(matching("heap:release:entry"), &[1, 6]);
    check(matching("fr*"), &[1, 3, 6]);
    check(
        Selection {
            levels: Levels::UpTo(module),
            ..any()
        },
        &[2, 6],
    );
    check(
        Selection {
            levels: Levels::Only(Level::FUNCTION),
            tasks: vec![7],
            ..any()
        },
        &[6, 7],
    );
    check(
        Selection {
            cpus: vec![1],
            ..any()
        },
        &[],
    );
    check(
        Selection {
            from_ns: Some(1250),
            to_ns: Some(1300),
            ..any()
        },
        &[1, 2, 3],
    );
    check(
        Selection {
            records: Some(5..=6),
            ..any()
        },
        &[5, 6, 7],
    );

    let error = matching("packte")
        .check(&[&trace.schema])
        .unwrap_err()
        .to_string();
    assert!(error.contains("did you mean `packet`?"), "{error}");
    assert!(
        matching("web:packet:return")
            .check(&[&trace.schema])
            .is_err()
    );
}

#[test]
fn the_tree_has_a_line_a_call() {
    let trace = &sample().open();
    let expected = [
        "                 time    duration  task      call",
        "    0:00:00.000001200  3723.000 s   0a010002  f(a=1, b=-2) = -1",
        "    0:00:00.000001250       50 ns  0a010002    free(0x20)",
        "    0:00:00.000001260             *irq 0     web:packet(size=3)",
        "    1:02:03.000001200              0a010002  f(a=0, b=0)  (no exit seen)",
        "    1:02:03.000001200                        -- 12 records lost --",
        "    1:02:03.000001200              00000007  ... f = 5  (no entry seen)",
    ];
    assert_eq!(everything(trace, "tree"), expected);
    assert!(report(trace, &matching("free"), "tree")[1].ends_with("0a010002  free(0x20)"));
    let coloured = everything(trace, "coloured tree");
    assert_eq!(coloured[1], expected[1]);
    assert_eq!(coloured[3], format!("\x1b[1;33m{}\x1b[0m", expected[3]));
}

#[test]
fn a_call_that_outlasts_the_waiting_lines_gets_two() {
    let mut b = Builder::new();
    let (outer, inner) = (
        b.function("outer", &[], Some(INT)),
        b.static_probe("test", "inner", &[]),
    );
    b.entry(outer, &[]);
    for _ in 0..40_000 {
        b.entry(inner, &[]);
    }
    let lines = everything(&b.at(2500).exit(outer, &[4]).open(), "tree");
    assert!(lines[1].ends_with("cpu 0     outer() ..."), "{}", lines[1]);
    assert!(
        lines[40_002].ends_with("2.500 us  cpu 0     ... outer = 4"),
        "{}",
        lines[40_002]
    );
}

#[test]
fn task_0_is_a_task_where_there_are_others() {
    let mut b = Builder::new();
    b.schema.rings.cpus = 1;
    let f = b.function("f", &[], None);
    b.task(0).entry(f, &[]).exit(f, &[]);
    b.task(1).entry(f, &[]).exit(f, &[]);
    let lines = everything(&b.open(), "tree");
    assert!(lines[1].ends_with("00000000  f()"), "{lines:?}");
    assert!(lines[2].ends_with("00000001  f()"), "{lines:?}");
    b.task(0).entry(f, &[]).ending = "a hang".into();
    assert!(notes(&b.open()).contains("open in task 00000000, "));
    b.schema.rings.cpus = 2;
    assert!(notes(&b.open()).contains("open in task 00000000 on cpu 0, "));
}

fn notes(trace: &Trace) -> String {
    let (mut notes, mut events) = (Notes::new(trace), trace.events());
    while let Some(event) = events.next_event().unwrap() {
        notes.event(&event);
    }
    notes.text(true)
}

#[test]
fn a_pause_is_noted_for_the_views_that_cannot_show_it() {
    let mut b = Builder::new();
    let f = b.function("f", &[], None);
    b.entry(f, &[]).marker(record::PAUSE).exit(f, &[]);
    assert!(notes(&b.open()).contains("paused, first before record 1;"));
}

#[test]
fn notes_tell_the_clocks_limit_resets_and_what_a_crash_left_open() {
    let mut b = Builder::new();
    let f = b.function("f", &[("n", INT)], None);
    b.task(2)
        .entry(f, &[9])
        .marker(record::RESET)
        .entry(f, &[1])
        .entry(f, &[2])
        .task(1)
        .at(5)
        .entry(f, &[3]);
    assert!(!notes(&b.open()).contains("still open"));
    b.schema.clock.longest_gap_ns = Some(671_088_640);
    b.ending = "a hard fault\x1b[2J".into();
    let expected = "\
note: 1 reset of the target, the latest before record 1; how long a reset took is not known
note: calls open at that reset in task 00000002, the innermost first:
    f(n=9), record 0
note: a hard fault\\x1b[2J
note: calls still open in task 00000001, the innermost first:
    f(n=3), record 3
note: calls still open in task 00000002, the innermost first:
    f(n=2), record 2
    f(n=1), record 1
";
    assert_eq!(notes(&b.open()), expected);
    let late = notes(&b.at(10_000_000).exit(f, &[]).open());
    assert!(late.contains("can measure is 671.088 ms;"), "{late}");
}

#[test]
fn open_calls_are_told_in_short_and_only_where_they_bear_on_the_view() {
    let mut b = Builder::new();
    let (f, g) = (b.function("f", &[], None), b.function("g", &[], None));
    for task in 1..=30 {
        (0..20).for_each(|call| _ = b.task(task).at(u64::from(task) * 20 + call).entry(f, &[]));
    }
    b.ending = "stopped".into();
    b.schema.clock.longest_gap_ns = Some(50);
    let trace = &b.entry(g, &[]).open();
    let text = |selection: Selection, detail| {
        let filter = selection.filter(&trace.schema);
        let mut notes = Notes::new(trace).narrowed(&filter, detail);
        let mut events = trace.events();
        while let Some(event) = events.next_event().unwrap() {
            notes.event(&event);
        }
        notes.text(true)
    };
    let listed = text(Selection::default(), Detail::Listing);
    assert_eq!(listed.matches("(), record").count(), 16 * 4 + 16);
    assert!(listed.contains("g(), record 600") && listed.contains("in 13 other tasks"));
    assert_eq!(text(matching("g"), Detail::Listing).lines().count(), 4);
    let summary = text(Selection::default(), Detail::Summary);
    assert!(summary.contains("\nnote: 601 calls still open, which `tld report` lists\n"));
    let answer = text(Selection::default(), Detail::Answer);
    assert!(
        answer.starts_with("note: stopped\nnote: the longest gap"),
        "{answer}"
    );
    assert_eq!(
        text(Selection::default(), Detail::UntimedAnswer),
        "note: stopped\n"
    );
}
