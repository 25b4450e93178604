//! Statistics and flame graphs.

use super::{feed, matching};
use crate::decode::Trace;
use crate::decode::builder::Builder;
use crate::export::filter::Selection;
use crate::export::flame::{Flame, MAX_BYTES, MAX_DEPTH};
use crate::export::stats::{Figures, Stats, Subject};
use crate::export::table::{Column, Order, Table};

/// `main` never returns. It calls `f`, which recurses, calls `g` and is interrupted; then `g` runs
/// in another task.
fn sample() -> Builder {
    let mut b = Builder::new();
    let [main, f, g] = ["main", "f", "g"].map(|name| b.function(name, &[], None));
    b.task(1)
        .entry(main, &[])
        .at(100)
        .entry(f, &[])
        .at(110)
        .entry(f, &[])
        .at(130)
        .entry(g, &[]);
    b.at(170)
        .exit(g, &[])
        .exit(f, &[])
        .irq(true)
        .at(180)
        .entry(g, &[])
        .at(185)
        .exit(g, &[]);
    b.irq(false)
        .at(200)
        .exit(f, &[])
        .task(2)
        .at(300)
        .entry(g, &[])
        .at(1300)
        .exit(g, &[]);
    b
}

fn figures(trace: &Trace, selection: &Selection, by_task: bool) -> Vec<(Subject, Figures)> {
    let filter = selection.filter(&trace.schema);
    let mut stats = Stats::new(trace, &filter, by_task);
    feed(trace, &mut stats);
    stats.figures()
}

fn written(
    table: &Table,
    write: fn(&Table, &mut dyn std::io::Write) -> std::io::Result<()>,
) -> String {
    let mut out = Vec::new();
    write(table, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

fn folded(trace: &Trace, selection: &Selection, by_task: bool) -> Vec<String> {
    let filter = selection.filter(&trace.schema);
    let mut flame = Flame::new(trace, &filter, by_task);
    feed(trace, &mut flame);
    flame.folded()
}

#[test]
fn statistics_count_recursion_once_and_time_no_open_call() {
    let table = Table::new(
        figures(&sample().open(), &Selection::default(), false),
        None,
        Order::By(Column::Total),
    );
    let csv = "\
provider,name,calls,untimed,total_ns,self_ns,min_ns,mean_ns,median_ns,p99_ns,max_ns,slowest_record
fbt,g,3,0,1045,1045,5,348,40,1000,1000,9
fbt,f,2,0,100,55,60,80,60,100,100,1
fbt,main,1,1,,,,,,,,
";
    assert_eq!(written(&table, Table::write_csv), csv);
    let text = "\
calls  untimed       total        self         min        mean      median         p99         max  slowest  function
    3        0    1.045 us    1.045 us        5 ns      348 ns       40 ns    1.000 us    1.000 us        9  g
    2        0      100 ns       55 ns       60 ns       80 ns       60 ns      100 ns      100 ns        1  f
    1        1           -           -           -           -           -           -           -        -  main
";
    assert_eq!(written(&table, Table::write_text), text);
}

#[test]
fn statistics_split_by_task_and_time_only_calls_inside_the_window() {
    let window = Selection {
        from_ns: Some(105),
        to_ns: Some(1000),
        ..Selection::default()
    };
    let rows = figures(&sample().open(), &window, true);
    let short = |(subject, figures): &(Subject, Figures)| {
        let total = figures.times.map(|times| times.total_ns);
        format!(
            "{} in {}: {} {total:?}",
            subject.name,
            subject.lane.as_ref().unwrap().1,
            figures.calls
        )
    };
    let expected = [
        "f in task 00000001: 1 Some(60)",
        "g in task 00000001: 1 Some(40)",
        "g in task 00000002: 1 None",
        "g in cpu 0 interrupts: 1 Some(5)",
    ];
    assert_eq!(rows.iter().map(short).collect::<Vec<_>>(), expected);
}

#[test]
fn percentiles_are_within_one_percent() {
    let mut b = Builder::new();
    let f = b.function("f", &[], None);
    let mut durations: Vec<u64> = (1..=2000u64).map(|n| (n * 7919 % 2003).pow(3)).collect();
    for (index, duration) in (0..).zip(&durations) {
        b.at(index << 34)
            .entry(f, &[])
            .at((index << 34) + duration)
            .exit(f, &[]);
    }
    durations.sort();
    let times = figures(&b.open(), &Selection::default(), false)[0]
        .1
        .times
        .unwrap();
    for (found, exact) in [
        (times.median_ns, durations[999]),
        (times.p99_ns, durations[1979]),
    ] {
        assert!(
            found.abs_diff(exact) * 100 < exact,
            "{found} is not {exact}"
        );
    }
    assert_eq!(
        (times.min_ns, times.max_ns),
        (durations[0], durations[1999])
    );
}

#[test]
fn a_comparison_joins_functions_by_name() {
    let mut b = Builder::new();
    let [new, f] = ["new", "f"].map(|name| b.function(name, &[], None));
    b.entry(f, &[])
        .at(150)
        .exit(f, &[])
        .entry(new, &[])
        .at(157)
        .exit(new, &[]);
    let [ours, theirs] =
        [b.open(), sample().open()].map(|trace| figures(&trace, &Selection::default(), false));
    let table = Table::new(ours, Some(theirs), Order::Change);
    let text = written(&table, Table::write_text);
    let rows: Vec<String> = text
        .lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    assert_eq!(
        rows[1],
        "0 3 -100.0% - 1.045 us - - 1.045 us - - 348 ns - g"
    );
    assert_eq!(
        rows[2],
        "1 2 -50.0% 150 ns 100 ns +50.0% 150 ns 55 ns +172.7% 150 ns 80 ns +87.5% f"
    );
    let json = written(&table, Table::write_json);
    let f: serde_json::Value = serde_json::from_str(json.lines().nth(1).unwrap()).unwrap();
    assert_eq!(
        (f["total_ns"].as_u64(), f["other"]["total_ns"].as_u64()),
        (Some(150), Some(100))
    );
}

#[test]
fn stacks_hold_self_time_and_a_hidden_call_counts_towards_its_caller() {
    let (trace, all) = (&sample().open(), &Selection::default());
    assert_eq!(
        folded(trace, all, false),
        [
            "[interrupts];g 5",
            "g 1000",
            "main;f 35",
            "main;f;f 20",
            "main;f;f;g 40"
        ]
    );
    assert_eq!(folded(trace, &matching("f"), false), ["f 35", "f;f 60"]);
    assert_eq!(
        folded(trace, &matching("g"), true),
        [
            "[cpu 0 interrupts];g 5",
            "[task 00000001];g 40",
            "[task 00000002];g 1000"
        ]
    );
}

#[test]
fn stacks_beyond_the_depth_limit_keep_their_time() {
    let mut b = Builder::new();
    let f = b.function("f", &[], None);
    (0..300).for_each(|time| _ = b.at(time).entry(f, &[]));
    (300..600).for_each(|time| _ = b.at(time).exit(f, &[]));
    let lines = folded(&b.open(), &Selection::default(), false);
    let time = |line: &String| line.split_once(' ').unwrap().1.parse::<u64>().unwrap();
    assert_eq!(
        (lines.len(), lines.iter().map(time).sum()),
        (MAX_DEPTH, 599)
    );
}

#[test]
fn a_trace_with_no_name_is_called_after_its_file() {
    let mut builder = sample();
    builder.schema.name.clear();
    assert_eq!(builder.open().title(), "trace.tld");
}

#[test]
fn many_deep_stacks_of_long_names_are_abridged_before_they_fill_memory() {
    let mut b = Builder::new();
    let names = (0..60).map(|index| format!("{index:0200}"));
    let probes: Vec<_> = names.map(|name| b.function(&name, &[], None)).collect();
    let (mut time, depth) = (0, MAX_DEPTH - 2);
    (0..depth).for_each(|_| _ = b.entry(probes[0], &[]));
    for &outer in &probes {
        b.entry(outer, &[]);
        for &inner in &probes {
            time += 1;
            b.entry(inner, &[]).at(time).exit(inner, &[]);
        }
        b.exit(outer, &[]);
    }
    (0..depth).for_each(|_| _ = b.exit(probes[0], &[]));
    let lines = folded(&b.open(), &Selection::default(), false);
    assert!(lines.iter().map(String::len).sum::<usize>() < MAX_BYTES);
    let self_ns = |line: &String| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap();
    assert_eq!(lines.iter().map(self_ns).sum::<u64>(), time);
}

#[test]
fn overloads_are_told_apart_by_their_symbols() {
    let mut b = Builder::new();
    for (name, symbol) in [("f", "_Z1fi"), ("f", "_Z1fd"), ("g", "_Z1gv")] {
        let probe = b.function(name, &[], None);
        b.entry(probe, &[]).schema.probes[probe].symbol = Some(symbol.into());
    }
    let rows = figures(&b.open(), &Selection::default(), false);
    let table = Table::new(rows, None, Order::Name);
    for write in [Table::write_text, Table::write_csv] {
        let text = written(&table, write);
        assert!(
            text.contains("f [_Z1fi]") && text.contains("f [_Z1fd]"),
            "{text}"
        );
        assert!(!text.contains("_Z1gv"), "{text}");
    }
}

#[test]
fn names_inject_nothing() {
    let mut b = Builder::new();
    b.schema.name = "</text><script>x</script>".into();
    let f = b.function("=1+1,\"a\";<script>\n\x1b[2J 7", &[], None);
    let trace = &b.entry(f, &[]).at(9).exit(f, &[]).open();
    let all = &Selection::default();
    let table = Table::new(figures(trace, all, false), None, Order::Name);
    assert!(
        written(&table, Table::write_csv).contains(r#"fbt,"'=1+1,""a"";<script>\n\x1b[2J 7",1,"#)
    );
    assert!(written(&table, Table::write_text).ends_with("\\n\\x1b[2J 7\n"));

    let lines = folded(trace, all, false);
    assert_eq!(lines, [r#"=1+1,"a":<script>\n\x1b[2J_7 9"#]);
    let mut svg = Vec::new();
    Flame::new(trace, &all.filter(&trace.schema), false)
        .write_svg(&lines, &mut svg)
        .unwrap();
    let svg = String::from_utf8(svg).unwrap();
    assert!(!svg.contains("<script>") && svg.contains("&lt;script&gt;"));
}
