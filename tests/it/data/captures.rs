//! `--capture`, and the same expressions in scripts.

use serde_json::{Value, json};

use crate::support::{Program, Run, Running, Target};

const CAPTURES: [&str; 10] = [
    "can_send(*frame, frame->drift, sent)",
    "port_open(port->baud, port->name, (string)port->label, port->state)",
    "port_open:return(port->baud, console.baud)",
    "list_walk(node->next->id)",
    "spi_write(((uint8_t *)data)[length])",
    "adc_read:return(*out)",
    "uart_read:return(data[retval])",
    "fetch:return(*out)",
    "by_value(*((uint8_t *)frame.data + 0x70000000))",
    "peek(*word)",
];

fn program(target: Target) -> Program {
    // A register of its UART.
    let device: u32 = match target {
        Target::Linux => 0x1000,
        Target::Leon3 => 0x8000_0104,
        Target::Mps2 => 0x4000_4008,
        Target::Riscv => 0x1000_0004,
        Target::PowerPc => 0xE000_4504,
        Target::AArch64 => 0x0900_0018,
    };
    let flags = ["-ffunction-sections", &format!("-DDEVICE={device:#x}")];
    Program::new(target)
        .cflags(&flags)
        .source("data/captures.c")
}

fn captured(program: &Program, more: &[&str]) -> Run {
    let flags = CAPTURES.iter().flat_map(|list| ["--capture", list]);
    let flags: Vec<_> = flags.chain(more.iter().copied()).collect();
    program.trace(&flags).run()
}

fn output(run: &Run, verb: &str, arguments: &[&str]) -> String {
    run.read(verb).args(arguments).succeeds().stdout
}

#[test]
fn what_can_be_read_is_captured_and_the_rest_is_null() {
    let frame = |id, size, drift, data: [u8; 3], sent| {
        let frame = json!({"id": id, "size": size, "drift": drift, "data": data});
        json!({"*frame": frame, "frame->drift": drift, "sent": sent})
    };
    let bytes = |bytes: Value| json!({"((uint8_t *)data)[length]": bytes});
    let expected = [
        frame(0x100, 2, -3, [1, 2, 255], 0),
        json!({"*frame": null, "frame->drift": null, "sent": 1}),
        frame(0x123, 15, 7, [9, 8, 7], 1),
        json!({"port->baud": 9600, "port->name": "tty\x1b[2J\"0\"\n", "(string)port->label": "full", "port->state": "BUSY"}),
        json!({"port->baud": 19200, "console.baud": 19200}),
        json!({"node->next->id": 2}),
        json!({"node->next->id": null}),
        bytes(json!([1, 2, 3])),
        bytes((0..64).collect()),
        bytes(json!([])),
        bytes(json!(null)),
        json!({"*out": -300}),
        json!({"data[retval]": b"hello"}),
        json!({"data[retval]": null}),
        json!({"*out": 10}),
        json!({"*out": 20}),
        json!({"*out": 30}),
        json!({"*((uint8_t *)frame.data + 0x70000000)": null}),
        json!({"*word": null}),
        json!({"*word": null}),
        json!({"*word": null}),
    ];
    for target in Target::ALL {
        let program = program(target);
        let plain = program.plain().run();
        for via in ["wrap", "patch"] {
            let run = captured(&program, &["--via", via]);
            run.assert_same_as(&plain);
            let events = run.events();
            let all = |key| Vec::from_iter(events.iter().filter_map(|it| it.get(key).cloned()));
            assert_eq!(all("captured"), expected, "{target} by {via}");
            assert_eq!(all("captured_cut"), [json!(["((uint8_t *)data)[length]"])]);
        }
    }
}

#[test]
fn a_script_reads_the_same_on_the_target_and_over_a_trace() {
    const SCRIPT: &str = r#"
        :can_send:entry if frame->id == 0x123 { print frame->size, frame->data[2], sent }
        :port_open:entry if port->state == BUSY { print (string)port->label }
        :port_open:return { print console.baud }
        :list_walk:entry { print node->next->id }
        :uart_read:return if retval > 0 { printf "%c\n", data[retval - 1] }
        :fetch:return { @sum = sum(*out) }"#;
    const PRINTED: &str = "15 7 1\nfull\n19200\n2\n0\no\nsum  60\n";
    let program = program(Target::Leon3).file("s.d", SCRIPT);
    let over_trace = captured(&program, &[]).read("query").arg(SCRIPT).succeeds();
    assert_eq!(over_trace.stdout, PRINTED);
    assert!(
        over_trace.stderr.contains("took 0 for 2 values"),
        "{over_trace:?}"
    );
    for via in ["wrap", "patch"] {
        let run = program.trace(&["--script", "s.d", "--via", via]).run();
        let on_target = run.read("query").succeeds();
        assert_eq!(on_target.stdout, PRINTED, "{via}");
        assert!(
            on_target.stderr.contains("took 0 for some values"),
            "{on_target:?}"
        );
    }
}

#[test]
fn a_script_stops_at_a_value_or_records_only_inside_a_function() {
    let program = program(Target::Mps2)
        .file("stop.d", ":can_send:entry if frame->id == 0x123 { stop() }")
        .file(
            "inside.d",
            ":fetch:entry if open++ == 0 { start() } :fetch:return if --open == 0 { stop() }",
        );
    for via in ["wrap", "patch"] {
        let names = |script| {
            let flags = [
                "--script",
                script,
                "--trace",
                "can_send,fetch,peek",
                "--via",
                via,
            ];
            let calls = program.trace(&flags).run().calls();
            Vec::from_iter(calls.iter().map(|call| call[..5].to_owned())).join(" ")
        };
        assert_eq!(names("stop.d"), "> can < can > can < can > can");
        assert_eq!(names("inside.d"), "> fet > fet > fet < fet < fet < fet");
    }
}

#[test]
fn every_output_shows_captures_and_escapes_their_text() {
    let program = program(Target::Riscv);
    let run = captured(&program, &["--capture-bytes", "12"]);
    for format in ["text", "tree"] {
        let text = output(&run, "report", &["--format", format]);
        for shown in [
            "{*frame={id=291, size=15, drift=7, data=[09 08 07]}, frame->drift=7, sent=1}",
            "{*frame=?, frame->drift=?, sent=1}",
            r#"port->name="tty\x1b[2J\"0\"\n", (string)port->label="full", port->state=BUSY}"#,
            "[length]=[00 01 02 03 04 05 06 07 08 09 0a 0b ...]}",
            r#"{data[retval]="hello"}"#,
        ] {
            assert!(text.contains(shown), "{shown} is not in\n{text}");
        }
    }
    let printed = output(
        &run,
        "query",
        &[":port_open:entry { print (string)port->name }"],
    );
    assert_eq!(printed, "tty\\x1b[2J\"0\"\n\n");

    for format in ["ctf", "perfetto"] {
        let mut export = run.read("export");
        export.args(["--format", format, "-o", format]);
        export.current_dir(program.directory()).succeeds();
    }
    let mut babeltrace = std::process::Command::new("babeltrace2");
    let ctf = babeltrace
        .arg(program.directory().join("ctf"))
        .succeeds()
        .stdout;
    assert!(
        ctf.contains(r#"port__baud = "19200""#) && !ctf.contains('\x1b'),
        "{ctf}"
    );
    let perfetto = std::fs::read(program.directory().join("perfetto")).unwrap();
    let perfetto = String::from_utf8_lossy(&perfetto);
    assert!(perfetto.contains("port->baud at return") && perfetto.contains(r"tty\x1b[2J"));
}

#[test]
fn a_wrong_expression_is_refused_at_the_spot() {
    let program = program(Target::Linux);
    for (list, spot, said) in [
        ("port_open(port->buad)", "buad", "did you mean `baud`?"),
        ("port_open(prot->baud)", "prot", "did you mean `port`?"),
        ("port_open(consloe)", "consloe", "did you mean `console`?"),
        ("port_opne(*port)", "port_opne", "did you mean `port_open`?"),
        (
            "spi_write(data[length])",
            "data",
            "cast it: `((uint8_t *)data)[N]`",
        ),
        (
            "spi_write(*(struct farme *)data)",
            "struct farme *",
            "did you mean `frame`?",
        ),
        ("spi_write(*length)", "length", "no pointer or array"),
        (
            "uart_read(data[retval])",
            "retval",
            "use it at `uart_read:return`",
        ),
    ] {
        let error = program.trace_command(&["--capture", list], "out").fails();
        let lines: Vec<_> = error.lines().collect();
        let marked = lines
            .windows(2)
            .find_map(|pair| pair[0].get(pair[1].find('^')?..=pair[1].rfind('^')?));
        assert!(marked == Some(spot) && error.contains(said), "{error}");
    }
    let run = program.trace(&["--capture", "port_open(port->baud)"]).run();
    let error = run
        .read("query")
        .arg(":port_open:entry { print port->state }")
        .fails();
    assert!(
        error.contains("link with --capture 'port_open(port->state)'"),
        "{error}"
    );
}
