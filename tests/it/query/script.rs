//! `tld --script`: the language compiled into the shims.

use super::{assert_same_lines, query, report, run_script, with_device};
use crate::shell::from_hex;
use crate::support::{Program, Running, Target, repository, tld};

/// Every statement and statistic. Deleting from a nearly full table moves its rows about.
const EVERYTHING: &str = r#"
BEGIN { print probe, "of ??/ \"all\""; limit = 3; @last = "none"; @unseen[0] = 1 }
BEGIN, :file_open:entry { @seen[probe] = count(); print probe }
:file_open:entry {
    $path = (string)path; print $path, flags, @last;
    if $path == "/etc/motd" { @last = probe } else { @last = flags > 2 ? $path : "short" }
}
:file_open:return { printf "%-16s|%5d|%#x\n", (string)arg0, retval, (u8)arg1; @names[(string)path, retval < 0] = sum(1) }
:flash_write:return if retval == BUSY { print "busy", block, hex(size), (s8)size; @sizes = std(size) }
:flash_write:entry { @by_size[block & 1] = hist(size); print }
:note:entry if value % 3 == 0 { delete @live[key] }
:note:entry if value % 3 != 0 { @live[key] += value; @least[key % 3] = min(value); @most[key % 3] = max(value) }
:note:entry if calls++ % 50 < limit && (twice[key & 1] += 2) > 4 { print calls, twice[0], twice[1]--, @live[key] }
:note:entry { @mean[key < 0] = avg(value); @spread = std(value); @all = hist(value / 4096) }
:mix:entry { @wide = std(a); @wide_unsigned = std((u64)b); @total = sum(c); @top = max((u64)a); @low = min((u64)c); @bits = hist((u64)a) }
:mix:return { print a, (u64)b, retval; x = 1; x <<= 62; x /= b; @x = x }
:milestone_read:entry { print "leaving"; exit(); print "never" }
:milestone_*: { @milestones = count() }
END { printf "%s after %d notes", probe, calls; delete @unseen[0] }
"#;

const ALL_FUNCTIONS: &str = "file_open,flash_write,note,mix,milestone_*,pool_*";

#[test]
fn the_target_prints_what_a_query_over_a_full_trace_does() {
    for target in Target::ALL {
        let program = with_device(target, "work.c");
        let full = program.trace(&[
            "--trace",
            ALL_FUNCTIONS,
            "--strings",
            "64",
            "--buffer-size",
            "64K",
        ]);
        let full = full.run();
        let expected = query(&full, EVERYTHING);
        assert!(
            expected.contains("/tmp/made-here  |  255|0xff\n"),
            "{expected}"
        );
        assert!(
            expected.contains("\nleaving\nEND after 400 notes\n"),
            "{expected}"
        );

        let run = run_script(&program, EVERYTHING, &["--table-rows", "32"]);
        run.assert_same_as(&program.plain().run());
        assert_same_lines(&report(&run), &expected, target);
        for format in ["json", "csv"] {
            let linked = run.read("query").args(["--format", format]).succeeds();
            let asked = full
                .read("query")
                .args([EVERYTHING, "--format", format])
                .succeeds();
            assert_same_lines(&linked.stdout, &asked.stdout, target);
        }

        let triggers =
            ":pool_take:entry if size == 32 { start() } :pool_take:return if retval == 0 { stop() }
            :pool_give:entry if block == 0x1000 { start() } :pool_take:entry if size == 8 { stop() }
            pool_* { print probe, arg0; @n = count() }";
        let expected = query(&full, triggers);
        assert_eq!(expected.lines().count(), 12, "{expected}");
        assert_same_lines(
            &report(&run_script(&program, triggers, &[])),
            &expected,
            target,
        );
    }
}

#[test]
fn a_rejected_call_uses_no_buffer() {
    for target in Target::ALL {
        let script = ":note:entry { @n = count() } :flash_write:entry if block == 2 { print size }";
        let run = run_script(
            &with_device(target, "work.c"),
            script,
            &["--buffer-size", "1K"],
        );
        assert_eq!(run.calls(), ["* print(12)"], "{target}");
        assert_eq!(report(&run), "12\nn  400\n", "{target}");
        let asked = run.read("query").arg("note { @n = count() }").succeeds();
        assert!(
            asked.stderr.contains("linked with a script"),
            "{}",
            asked.stderr
        );
    }
}

#[test]
fn values_start_and_freeze_the_recorder() {
    let script = ":pool_give:entry if block == 0x1010 { start() } :pool_take:return if retval == 0 { stop() }";
    for target in Target::ALL {
        let program = with_device(target, "work.c");
        let run = run_script(&program, script, &["--trace", "pool_*,note"]);
        let expected = [
            r#"> pool_give("0x1010")"#,
            "< pool_give",
            "> pool_take(5000)",
            r#"< pool_take = "0x0""#,
        ];
        assert_eq!(run.calls(), expected, "{target}");

        let script = ":pool_take:entry if size > 1000 { print \"too much\"; stop() }";
        let run = run_script(&program, script, &["--trace", "pool_*,note"]);
        let listing = report(&run);
        let last: Vec<_> = listing.lines().rev().take(3).collect();
        assert!(
            last[0].contains("> pool_take(") && last[2].contains("< pool_give"),
            "{listing}"
        );
        assert_eq!(last[1], "too much");
    }
}

#[test]
fn a_full_table_and_a_long_string_are_told() {
    let script =
        ":flash_write:entry { @n[block] = count() } :file_open:entry { @last = (string)path }";
    for target in Target::ALL {
        let run = run_script(
            &with_device(target, "work.c"),
            script,
            &["--table-rows", "3", "--strings", "7"],
        );
        let report = run.read("report").succeeds();
        assert_eq!(
            report.stdout, "n  0  1\nn  1  1\nn  2  1\nlast  /etc/mo\n",
            "{target}"
        );
        for part in [
            "`@n` is incomplete: its 3 rows had no room for 7 updates",
            "first 7 bytes",
        ] {
            assert!(report.stderr.contains(part), "{target}: {}", report.stderr);
        }
    }
}

#[test]
fn interrupts_lose_no_update() {
    let script =
        ":note:entry { @calls[value] = count(); n = n + 1; by_key[key]++; wrong += irq != value }
        :note:entry if value == 1 && @calls[1] == 7 { print }
        END { print n - @calls[0] - @calls[1], n - by_key[0] - by_key[1] - by_key[2], wrong }";
    for target in Target::ALL {
        let run = run_script(&with_device(target, "interrupts.c"), script, &[]);
        // Linux cannot tell a signal handler from its thread.
        let wrong = run
            .console
            .split_whitespace()
            .last()
            .filter(|_| target == Target::Linux);
        let expected = format!("0 0 {} {}", wrong.unwrap_or("0"), run.console);
        let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        assert_eq!(words(&report(&run)), words(&expected), "{target}");
        assert_eq!(run.events()[0]["irq"], target != Target::Linux, "{target}");
    }
}

const SHARED: &str =
    ":note:entry { @calls = count(); by_key[key]++; @keys = sum(by_key[key] == 1); ";

#[test]
fn threads_and_children_share_tables_that_outlive_a_kill() {
    let script = format!("{SHARED} @tasks = sum(!seen[pid]++) }}");
    let program = with_device(Target::Linux, "threads.c").file("script.d", &script);
    let image = program
        .ldflags(&["-pthread"])
        .trace(&["--script", "script.d"]);
    for (arguments, code) in [(&["--"][..], 0), (&["--", "kill"], 137)] {
        let run = image.run_with(arguments);
        assert_eq!(run.code, code);
        assert_eq!(
            run.read("report").succeeds().stdout,
            "calls  25000\nkeys  1000\ntasks  5\n"
        );
    }
}

#[test]
fn two_cpus_share_the_tables() {
    let script = format!("{SHARED} @cpus[machno] = count() }}");
    let flags = ["--cpus", "2", "--table-rows", "2000"];
    let run = run_script(&with_device(Target::Riscv, "harts.c"), &script, &flags);
    assert_eq!(
        report(&run),
        "calls  40000\nkeys  1000\ncpus  0  20000\ncpus  1  20000\n"
    );
}

#[test]
fn the_target_tells_the_time_as_its_records_do() {
    let script = ":flash_write:return if block == 9 { print time, duration }";
    for target in Target::ALL {
        let run = run_script(
            &with_device(target, "work.c"),
            script,
            &["--trace", "flash_write"],
        );
        let events = run.events();
        let [.., before, entry, print, exit] = &events[..] else {
            panic!("{events:?}")
        };
        let [before, entry, printed, _] =
            [before, entry, print, exit].map(|e| e["time_ns"].as_u64().unwrap());
        let [time, duration] = [0, 1].map(|index| print["args"][index].as_u64().unwrap());
        assert!(
            before <= entry && entry < time && time <= printed,
            "{target}: {events:?}"
        );
        assert!(
            0 < duration && duration <= time - entry,
            "{target}: {events:?}"
        );
        if target != Target::Linux {
            assert!(duration > (time - entry) * 8 / 10, "{target}: {events:?}");
        }
    }
}

#[test]
fn what_cannot_run_on_the_target_is_refused_with_the_reason() {
    let program = with_device(Target::Mps2, "work.c");
    let many = format!("note {{ print {} }}", ["arg0"; 40].join(", "));
    for (script, flags, reason) in [
        ("scale { print arg0 }", &[][..], "floating point"),
        (
            "file_open { print (string)(path + 1) }",
            &[],
            "computed address",
        ),
        ("flash_write { print (string)data }", &[], "`const char *`"),
        ("note { print priority }", &[], "no priorities"),
        (":flash_wirte:entry { }", &[], "did you mean"),
        ("note { print vlaue }", &[], "did you mean `value`?"),
        ("note { print 1 + }", &[], "expected a value"),
        (&many, &["--buffer-size", "1K"], "--buffer-size"),
        (
            "note { @[key] = 1 }",
            &["--table-rows", "0"],
            "at least one row",
        ),
        (
            "note { @[key] = 1 }",
            &["--table-rows", "4000000000"],
            "--table-rows",
        ),
        ("BEGIN { print 1 }", &[], "names no probe"),
        ("note { }", &["--exclude", "note"], "`note` is left out"),
        ("note { }", &["--loglevel", "INFO"], "--loglevel"),
        ("Reset_Handler { }", &[], "cannot trace `Reset_Handler`"),
    ] {
        std::fs::write(program.directory().join("bad.d"), script).unwrap();
        let flags = [&["--script", "bad.d"], flags].concat();
        let error = program.trace_command(&flags, "bad.elf").fails();
        assert!(error.contains(reason), "{script}\n{error}");
        assert!(!program.directory().join("bad.elf").exists());
    }
}

#[test]
fn the_target_shows_saves_and_dumps_its_tables() {
    let script = r#"BEGIN { @first = 1 }
        :add:entry { @a[arg0 % 7 - 3, probe] = std(arg0); @h = hist(arg0); @full[hex(arg0)] = count(); unseen++ }
        :note:entry { @text = (string)arg0; @most = max(arg1) }"#;
    let include = format!("-I{}", repository("trace-buffer/include").display());
    let commands = "-DSCRIPT=\"tables;work;flood;tables;api-save;dump;\"";
    for target in Target::FEW {
        let program = Program::new(target).cflags(&[&include, commands]);
        let program = program
            .source("shell/console.c")
            .source("shell/traced.c")
            .file("script.d", script);
        let image = program.trace(&["--script", "script.d", "--table-rows", "20"]);
        let run = image.run();
        let expected = run.read("report").succeeds().stdout;
        assert!(
            expected.contains("a  -3  fbt:add:entry  248.500  145.478\n"),
            "{expected}"
        );

        let replies: Vec<_> = run.console.split("$ ").skip(1).collect();
        assert!(replies[0].ends_with("\nfirst  1\n= 0\n"), "{}", replies[0]);
        let shown = replies[3].replace("incomplete: full is full; updates dropped: 480\n", "");
        assert_eq!(
            shown,
            format!("tables\nrtrace: tables\n{expected}= 0\n"),
            "{target}"
        );
        assert_ne!(shown, replies[3]);

        let saved = program.directory().join("saved.tld");
        std::fs::write(&saved, from_hex(replies[4].lines().nth(1).unwrap())).unwrap();
        assert_eq!(tld().arg("report").arg(&saved).succeeds().stdout, expected);

        // Without a trace to save, `tld run` leaves the dump's lines in the console.
        let log = program.directory().join("console.log");
        std::fs::write(&log, tld().arg("run").arg(&image.path).succeeds().stdout).unwrap();
        tld()
            .arg("dump")
            .arg(&image.path)
            .arg("--log")
            .arg(&log)
            .arg("-o")
            .arg(&saved)
            .succeeds();
        assert_eq!(tld().arg("report").arg(&saved).succeeds().stdout, expected);
    }
}

#[test]
fn the_drain_sends_the_tables_after_each_stop() {
    let include = format!("-I{}", repository("trace-buffer/include").display());
    let script = ":add:entry { print a; @sum[a % 2] = sum(a) }";
    for target in Target::FEW {
        let program = Program::new(target).cflags(&[&include]);
        let program = program.source("script/drained.c").file("s.d", script);
        let program = program.code("add.c", "int add(int a, int b) { return a + b; }");
        let image = program.trace(&["--script", "s.d", "--mode", "stream"]);
        let console = tld().arg("run").arg(&image.path).succeeds().stdout;
        let read = |log: &str| {
            std::fs::write(program.directory().join("log"), log).unwrap();
            let run = |words: &[&str]| program.tld(words).succeeds();
            run(&[
                "dump",
                image.path.to_str().unwrap(),
                "--log",
                "log",
                "-o",
                "log.tld",
            ]);
            run(&["query", "log.tld"])
        };
        let until = |mark| read(console.split(mark).next().unwrap());
        assert!(
            until("running").stderr.contains("only after tld_stop()"),
            "{target}"
        );
        assert_eq!(
            until("stopped").stdout,
            "1\n2\nsum  0  2\nsum  1  1\n",
            "{target}"
        );
        assert_eq!(
            read(&console).stdout,
            "1\n2\n3\nsum  0  2\nsum  1  4\n",
            "{target}"
        );
    }
}

#[test]
fn a_restart_waits_for_the_script_again() {
    let include = format!("-I{}", repository("trace-buffer/include").display());
    let commands = "-DSCRIPT=\"work;work;stop;start;work;work;\"";
    let program = Program::new(Target::Mps2).cflags(&[&include, commands]);
    let program = program.source("shell/console.c").source("shell/traced.c");
    let script = ":add:entry { if arg0 % 2 == 0 { start() } print arg0 }";
    assert_eq!(report(&run_script(&program, script, &[])), "4\n");
}

#[test]
fn a_script_needs_no_library_and_no_floating_point_register() {
    let script = ":f:return { @[a / b, a << b] = std(a * b % retval); n = 0x1122334455667788; print time, a >> b }";
    let source = "__attribute__((noipa)) long long f(long long a, long long b) { return a ^ b; }
        void _start(void) { f(1, 2); }";
    for (target, flags) in [
        (Target::Mps2, "-mthumb -mcpu=cortex-m4 -mfloat-abi=hard"),
        (Target::Mps2, "-mthumb -mcpu=cortex-m0"),
        (Target::Riscv, "-march=rv32imafdc -mabi=ilp32d"),
        (
            Target::Leon3,
            "-m32 -mcpu=leon3 -mhard-float -fno-pic -no-pie -static",
        ),
    ] {
        let program = Program::new(target).file("f.c", source).file("f.d", script);
        for goal in ["speed", "size"] {
            let mut link = program.tld(&[
                "-c",
                &target.compiler(),
                "--board",
                target.name(),
                "--optimize",
                goal,
                "--via",
                "wrap",
            ]);
            link.args([
                "--script",
                "f.d",
                "--",
                "-g",
                "-O2",
                "-nostdlib",
                "f.c",
                "-o",
                "f.elf",
            ]);
            link.args(flags.split(' ')).succeeds();
            let image = program.directory().join("f.elf");
            let listing = target
                .tool("objdump")
                .arg("-d")
                .arg(image)
                .succeeds()
                .stdout;
            assert!(listing.contains("<tld_enter"), "{listing}");
            let floating = listing.lines().find(|line| {
                let instruction = line.split('\t').nth(2).unwrap_or_default();
                let is_float =
                    instruction.starts_with(['v', 'f']) && !instruction.starts_with("fence");
                is_float || line.replace("%fp", "").contains("%f")
            });
            assert_eq!(floating, None, "{flags}, for {goal}");
        }
    }
}
