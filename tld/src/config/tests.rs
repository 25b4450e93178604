use std::fs;

use proptest::prelude::*;

use super::*;
use crate::schema::Mode;
use crate::select::Level;

/// Loads the first of `files`, with `flags` as the command line.
fn load_files(files: &[(&str, &str)], flags: &[(&str, &str)]) -> Result<Tracer> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let mut options = Options {
        config: Some(folder.path().join(files[0].0)),
        search_path: vec![folder.path().join("searched")],
        ..Options::default()
    };
    for (key, value) in flags {
        options.set(key, value)?;
    }
    load(options)
}

fn ini(text: &str) -> Tracer {
    load_files(&[("t.ini", text)], &[]).unwrap()
}

fn names(selectors: &[Selector]) -> Vec<&str> {
    let patterns = selectors.iter().map(|selector| &selector.pattern.value);
    patterns.map(|pattern| pattern.as_str()).collect()
}

#[track_caller]
fn assert_says(error: &crate::error::Error, parts: &[&str]) {
    let text = error.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{text}");
}

#[test]
fn keys_accumulate_and_sections_merge_and_refer_to_sections() {
    let tracer = ini(
        "[Tracer] ; top\n\tTraces = A,\n[a]\ntrace = f, G, # why\n  ; indented\n\
                      traces = b\n[b]\ntrace = 'ns::h'\n[A]\nTRACE = i",
    );
    assert_eq!(names(&tracer.options.traces), ["f", "G", "i", "ns::h"]);
    assert!(tracer.warnings.is_empty(), "{:?}", tracer.warnings);
}

#[test]
fn across_files_the_first_section_wins_and_the_nearest_file() {
    let files = [
        (
            "t.ini",
            "[tracer]\ninclude = sub dir\\é.ini, libc-heap.ini\ntraces = a, b, libc-heap-all\n[a]\ntrace = a1",
        ),
        (
            "sub dir/é.ini",
            "[includes]\ninclude = b.ini\n[a]\ntrace = a2",
        ),
        ("sub dir/b.ini", "[b]\ntrace = b1"),
        ("searched/b.ini", "[b]\ntrace = b2"),
        (
            "searched/libc-heap.ini",
            "[libc-heap-all]\ntrace = installed",
        ),
    ];
    let tracer = load_files(&files, &[]).unwrap();
    assert_eq!(names(&tracer.options.traces), ["a1", "b1", "installed"]);
    let optional = tracer.options.traces.iter().map(|trace| trace.optional);
    assert_eq!(optional.collect::<Vec<_>>(), [false, false, true]);
    assert_eq!(tracer.files.len(), 4);
}

#[test]
fn the_command_line_wins() {
    let text = "[tracer]\ntrace = f\nenable = f\ntrigger = f\noptions = o\n\
                [o]\nBuffer_Size = 1M\nmode = Stop\ncflags = -O1 -Wl,-x";
    let flags = [
        ("buffer-size", "2KiB"),
        ("trace", "g"),
        ("trigger", "g"),
        ("cflags", "-O3"),
    ];
    let options = load_files(&[("t.ini", text)], &flags).unwrap().options;
    assert_eq!(options.buffer_size.unwrap().value, 2048);
    assert_eq!(options.mode.unwrap().value, Mode::Stop);
    assert_eq!(options.cflags, ["-O1", "-Wl,-x", "-O3"]);
    assert_eq!(names(&options.enables), ["f", "g"]);
    assert_eq!(names(&options.triggers), ["g"]);
}

#[test]
fn toml_and_cargo_metadata_say_what_ini_says() {
    let from_ini = ini(
        "[tracer]\ntrace = f, g\nbuffer-size = 4096\nwarn = yes\nsignatures = s\n\
                        traces = libc-heap-all\n[s]\nf = int, void (*)(int, int)\ng = void, void",
    );
    let keys = "trace = ['f', 'g']\nbuffer_size = 0x1000\nwarn = true\ntraces = 'libc-heap-all'\n\
                signatures.f = 'int, void (*)(int, int)'\nsignatures.g = ['void']";
    let manifest = format!("[package]\nname = 'x'\n[package.metadata.tld]\n{keys}");
    let summary = |tracer: &Tracer| {
        let signatures = tracer.function_sets[0].signatures.iter();
        let signatures: Vec<_> = signatures.map(|signature| &signature.value).collect();
        let options = &tracer.options;
        let size = options.buffer_size.as_ref().unwrap().value;
        format!(
            "{:?}",
            (names(&options.traces), size, options.warn, signatures)
        )
    };
    for file in [("t.toml", keys), ("Cargo.toml", &manifest)] {
        assert_eq!(
            summary(&load_files(&[file], &[]).unwrap()),
            summary(&from_ini)
        );
    }
}

#[test]
fn the_default_generator_is_printk_only_with_rtld_base() {
    let generator = |text| match ini(text).generator {
        Generator::TraceBuffer => "trace-buffer".into(),
        Generator::Custom(custom) => custom.name,
    };
    assert_eq!(generator("[tracer]\ntrace = f"), "trace-buffer");
    assert_eq!(
        generator("[tracer]\ninclude = rtld-base.ini"),
        "printk-generator"
    );
    let named =
        "[tracer]\ninclude = rtld-base.ini\ntraces = a\n[a]\ngenerator = trace-buffer-generator";
    assert_eq!(generator(named), "trace-buffer");
}

#[test]
fn a_library_set_enables_what_it_traces() {
    let tracer = ini("[tracer]\nenables = rtems-api-event");
    assert_eq!(
        names(&tracer.options.enables),
        ["rtems_event_receive", "rtems_event_send"]
    );
}

#[test]
fn what_has_no_effect_is_a_warning() {
    for (text, parts) in [
        (
            "[tracer]\ntriger = f",
            &["t.ini:2:1", "did you mean `trigger`?"][..],
        ),
        (
            "[tracer]\ntraces = a\n[a]\ntrigger = f",
            &["t.ini:4:1", "add `triggers = a`"],
        ),
        (
            "[tracer]\n[options]\nmode = stop",
            &["nothing refers to `[options]`"],
        ),
        (
            "[tracer]\nheader = '#include <a.h>\"'",
            &["t.ini:2:25", "stray quote"],
        ),
        (
            "[tracer]\nwarn = 1\nproviders = HTTP\n[HTTP]\nlevel = 3",
            &["use lower case"],
        ),
        ("[tracer]\nstop-after = 3", &["without `stop-trigger`"]),
        (
            "[tracer]\ntable-rows = 3",
            &["t.ini:2:14", "without `script`"],
        ),
    ] {
        let warnings = ini(text).warnings;
        assert_eq!(warnings.len(), 1, "{warnings:?}");
        assert_says(&warnings[0], parts);
    }
}

#[test]
fn errors_name_the_place_and_a_remedy() {
    for (text, parts) in [
        (
            "[tracer]\ntraces = libc-heap-al",
            &[":2:10", "did you mean `libc-heap-all`?"][..],
        ),
        (
            "[tracer]\ntraces = my_function",
            &["did you mean the key `trace`?"],
        ),
        ("[tracer]\ninclude = a, gone.ini", &[":2:11", "-P"]),
        ("[tracer]\ninclude = t.ini", &[":2:11", "include cycle"]),
        (
            "[tracer]\ntraces = a\n[a]\ntraces = b\n[b]\ntraces = a",
            &[":6:10", "a -> b -> a"],
        ),
        ("[tracer]\nbuffer-size = 1,5K", &[":2:15", "not a size"]),
        ("[tracer]\ncpus = 4294967296", &[":2:8", "0 to 4294967295"]),
        ("[tracer]\nmode = stop\nmode = stream", &[":3:8", "t.ini:2"]),
        (
            "[tracer]\ngenerator = print-generator",
            &[":2:13", "unknown generator"],
        ),
        ("[tracer]\ncode = <<<END\nint x;", &[":2:8", "never ends"]),
        ("[tracer]\ntrace = f,\n  g", &[":3:3", "repeating its key"]),
        ("[tracer]\nproviders = proc\n[proc]", &[":3:2", "reserved"]),
        (
            "[tracer]\nloglevel = 3\nloglevel-only = 4",
            &[":3:1", "cannot be used with `loglevel`"],
        ),
        (
            "[tracer]\ntrigger = :f:return",
            &[":2:11", "`:f:return { start() }`"],
        ),
        (
            "[tracer]\nstop-trigger = ::return",
            &["acts on entry", "stop()"],
        ),
        (
            "[tracer]\nexclude = :f:entry",
            &[":2:11", "one end of a call"],
        ),
        (
            "[tracer]\nproviders = w\n[w]\nprobe = get: f(a, _, _, a)",
            &[":4:25", "two arguments"],
        ),
        ("[traces]", &["no `[tracer]`"]),
    ] {
        assert_says(&load_files(&[("t.ini", text)], &[]).unwrap_err(), parts);
    }
    for (text, parts) in [
        (
            "bufer-size = 1",
            &[":1:1", "did you mean `buffer-size`?"][..],
        ),
        ("[signature]\nf = 'int'", &["did you mean `signatures`?"]),
        (
            "[providers.web]\nlevle = 3",
            &[":2:1", "did you mean `level`?"],
        ),
        ("script = \"dir\\x.d\"", &["t.toml:1", "single quotes"]),
        ("mode = ['stop', 'stream']", &["one value"]),
    ] {
        assert_says(&load_files(&[("t.toml", text)], &[]).unwrap_err(), parts);
    }
}

#[test]
fn nesting_has_a_limit_and_sharing_costs_nothing() {
    let chain = |length| {
        let link = |n| format!("[s{n}]\ntraces = s{0}, s{0}\n", n + 1);
        let links: String = (0..length).map(link).collect();
        format!("[tracer]\ntraces = s0\n{links}[s{length}]\ntrace = f")
    };
    assert_eq!(names(&ini(&chain(60)).options.traces), ["f"]);
    assert_says(
        &load_files(&[("t.ini", &chain(70))], &[]).unwrap_err(),
        &["limit of 64"],
    );

    let shared = format!(
        "[tracer]\nsignatures = {}\n[s]\nf = {}",
        "s,".repeat(500),
        "x".repeat(60_000)
    );
    assert_says(
        &load_files(&[("t.ini", &shared)], &[]).unwrap_err(),
        &["limit of 16 MiB"],
    );

    let file = |n| {
        (
            format!("{n}.ini"),
            format!("[tracer]\ninclude = {}.ini", n + 1),
        )
    };
    let files: Vec<_> = (0..70).map(file).collect();
    let files: Vec<_> = files
        .iter()
        .map(|(name, text)| (&**name, &**text))
        .collect();
    assert_says(&load_files(&files, &[]).unwrap_err(), &["limit of 64"]);
}

#[test]
fn providers_claim_functions_by_what_the_program_has() {
    let tracer = ini(
        "[tracer]\nproviders = web\n[web]\nlevel = module\nfunction = http_*\n\
                      probe = get: serve(_, url)",
    );
    let on_newlib = tracer.claims(|symbol| symbol == "_malloc_r");
    let alias = |claims: &Claims<'_>, function, parameters: &[&str]| {
        let alias = claims.of(function, Some(parameters)).unwrap()?.alias?;
        Some(format!(
            "{}({}@{})",
            alias.name, alias.args[0].name, alias.args[0].index
        ))
    };
    assert_eq!(
        alias(&on_newlib, "_malloc_r", &["r", "n"]).unwrap(),
        "alloc(size@1)"
    );
    assert_eq!(alias(&on_newlib, "malloc", &["n"]), None);
    assert_eq!(
        alias(&tracer.claims(|_| true), "malloc", &["n"]).unwrap(),
        "alloc(size@0)"
    );
    assert_eq!(alias(&on_newlib, "read", &["sensor"]), None);
    assert_eq!(
        alias(&on_newlib, "serve", &["a", "b"]).unwrap(),
        "get(url@1)"
    );
    let claim = on_newlib.of("http_open", None).unwrap().unwrap();
    assert_eq!(
        (&*claim.provider, Some(claim.level)),
        ("web", Level::new(10))
    );
    assert_says(
        &on_newlib.of("serve", Some(&["a"])).unwrap_err(),
        &["t.ini:6"],
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_text_panics(
        lines in "((traces?|header|cflags|probe|providers|generator|signatures|code|cpus) ?= ?\
                  (a|é|<<<|[ ,;#:\"'()<>\\\\\\[\\]]){0,9}\n|\\[a\\]\n){0,5}",
    ) {
        for name in ["t.ini", "t.toml"] {
            let told = load_files(&[(name, &format!("[tracer]\n{lines}"))], &[]);
            for problem in told.map_or_else(|error| vec![error], |tracer| tracer.warnings) {
                prop_assert!(problem.to_string().contains(name), "{problem}");
            }
        }
    }
}
