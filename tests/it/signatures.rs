//! Signatures from DWARF: every value arrives as it would untraced, and is recorded as it was.

use std::fs;
use std::process::Command;

use crate::support::{Program, RandomProgram, Running, Target, Variant};

const FUNCTIONS: usize = 30;
/// Seeds that have shown a fault: two of GCC's shifted structs, clang's union on SPARC's stack, and
/// its packed bit-field on Arm.
const ONCE_WRONG: [u64; 4] = [103, 431, 312, 513];

/// `TLD_TEST_SEEDS=50` tries more programs than the one.
fn seeds(first: u64) -> impl Iterator<Item = u64> {
    let count = std::env::var("TLD_TEST_SEEDS").map_or(1, |count| count.parse().unwrap());
    let only = std::env::var("TLD_TEST_ONLY").ok();
    let all = (0..count.max(6)).map(move |round| first + 100 * round);
    let all = all.filter(move |seed| seed / 100 < count || ONCE_WRONG.contains(seed));
    all.filter(move |seed| only.as_ref().is_none_or(|only| *only == seed.to_string()))
}

fn check(random: &RandomProgram, program: &Program, board: &[&str], context: &str) {
    let flags = [&["--trace", "random_*", "--buffer-size", "128K"], board].concat();
    let plain = match board {
        [] => program.plain().run(),
        // Any board's simulator can run the program when nothing in it is traced.
        _ => program.trace(&[&["--trace", "main"], board].concat()).run(),
    };
    assert_eq!(
        plain.console.lines().count(),
        FUNCTIONS,
        "{context}: {plain:?}"
    );
    for shim in ["c", "rust"] {
        let context = format!("{context}, shims in {shim}");
        let run = program
            .trace(&[&flags[..], &["--shim", shim]].concat())
            .run();
        assert_eq!((&run.console, run.code), (&plain.console, 0), "{context}");
        random.assert_recorded(&run.events(), &context);
    }
}

#[test]
fn random_signatures_from_gcc() {
    let variants = [
        ["-gdwarf-5", "-O2"],
        ["-gdwarf-4", "-O2"],
        ["-gz", "-O2"],
        ["-gdwarf-4", "-Os"],
        ["-gdwarf-5", "-Os"],
        ["-gdwarf-5", "-O2"],
    ];
    for (first, (target, flags)) in (1..).zip(Target::ALL.into_iter().zip(variants)) {
        for seed in seeds(first) {
            let random = RandomProgram::new(seed, FUNCTIONS);
            let program = random.add_to(Program::new(target).cflags(&flags));
            check(&random, &program, &[], &format!("{target}, seed {seed}"));
        }
    }
}

#[test]
fn random_signatures_from_clang() {
    let variants: [&[&str]; 6] = [
        &["-gdwarf-4", "-gz"],
        &["--target=sparc-none-elf", "-mcpu=leon3", "-fintegrated-as"],
        &["--target=thumbv7m-none-eabi", "-fshort-enums"],
        &["--target=riscv32-none-elf", "-march=rv32imac", "-gdwarf-4"],
        &[
            "--target=powerpc-linux-gnu",
            "-mcpu=e500mc",
            "-mlong-double-64",
            "-fno-pic",
        ],
        &["--target=aarch64-none-elf", "-mstrict-align"],
    ];
    for (first, (target, flags)) in (11..).zip(Target::ALL.into_iter().zip(variants)) {
        for seed in seeds(first) {
            let random = RandomProgram::new(seed, FUNCTIONS);
            let program = random
                .write_to(Program::new(target))
                .ldflags(&["functions.o", "main.o"]);
            Command::new("clang")
                .current_dir(program.directory())
                .args([
                    "-O2",
                    "-g",
                    "-w",
                    "-ffreestanding",
                    "-ffunction-sections",
                    "-c",
                    "functions.c",
                    "main.c",
                ])
                .args(flags)
                .succeeds();
            check(&random, &program, &[], &format!("{target}, seed {seed}"));
        }
    }
}

#[test]
fn random_signatures_with_other_cpus_and_float_abis() {
    let arm = "__attribute__((constructor)) static void fpu(void) { *(volatile unsigned *)0xE000ED88 = 15 << 20; }";
    let riscv = "__attribute__((constructor)) static void fpu(void) { __asm__(\"csrs mstatus, %0\" : : \"r\"(1 << 13)); }";
    let variants = [
        (21, Variant::CORTEX_M4, arm),
        (22, Variant::CORTEX_M0, ""),
        (
            23,
            Variant::with(Target::Riscv, "-march=rv32imafdc -mabi=ilp32d"),
            riscv,
        ),
        (24, Variant::E500_SOFT_FLOAT, ""),
        (31, Variant::CORTEX_A9, ""),
    ];
    for (first, variant, enable) in variants {
        for seed in seeds(first) {
            let random = RandomProgram::new(seed, FUNCTIONS);
            let program = random.add_to(variant.program().code("fpu.c", enable));
            let context = format!("{variant}, seed {seed}");
            check(&random, &program, &variant.link_flags(), &context);
        }
    }
}

#[test]
fn passing_that_dwarf_does_not_spell_out() {
    for target in Target::ALL {
        let program = Program::new(target)
            .cflags(&["-ffunction-sections"])
            .source("functions/odd_types.c");
        let image = program.trace(&["--trace", "odd_*", "-w"]);
        assert!(!image.warnings.contains("odd_"), "{}", image.warnings);
        let run = image.run();
        run.assert_same_as(&program.plain().run());
        let calls = run.calls();
        let mut expected = vec![
            "> odd_old(97, 2.5)",
            "< odd_transparent = 10",
            "> odd_empty(9, {}, 2)",
            r#"> odd_gap({"first":1,"last":2})"#,
            r#"> odd_snug(1, {"wide":20}, 300)"#,
            r#"> odd_loose(1, {"wide":20}, 300)"#,
            "< odd_pragma = 70001",
        ];
        if target == Target::Linux {
            expected.extend([
                "> odd_extended(1.5, 3)",
                "< odd_extended = 4.5",
                "< odd_wide = -21",
            ]);
        }
        for call in expected {
            assert!(
                calls.contains(&call.into()),
                "{target}: no {call} in {calls:#?}"
            );
        }
    }
}

#[test]
fn cpp_goes_by_demangled_names_and_unwinds_through_shims() {
    let variants = [
        (Target::Linux, "g++", "-fuse-ld=bfd"),
        (Target::Linux, "g++", "-fuse-ld=gold"),
        (Target::Linux, "g++", "-fuse-ld=mold"),
        (Target::Linux, "clang++", "-fuse-ld=lld"),
        // ARM's C++ library is a very large package, so here nothing is thrown.
        (Target::Mps2, "arm-none-eabi-gcc", "-fno-exceptions"),
    ];
    for (target, compiler, flag) in variants {
        let program = Program::new(target).compiler(compiler).cflags(&[
            "-ffunction-sections",
            "-fno-rtti",
            flag,
        ]);
        let program = program.source("functions/classes.cc").ldflags(&[flag]);
        let run = program
            .trace(&["--trace", "fbt:\"shop::*\"", "--trace", "*thunk*"])
            .run();
        assert_eq!(
            run.console, "1\n1\n7\n9\n6\ncaught 3\n2\n12\n",
            "{compiler} {flag}: {}",
            run.stderr
        );
        let calls = run.calls();
        let expected = [
            "< shop::is_moored = true",
            "< shop::Anchor::heavier = 7",
            "> shop::size(3)",
            "< shop::size = 6",
            "< non-virtual thunk to shop::Ship::load = 12",
        ];
        for call in expected {
            assert!(
                calls.contains(&call.into()),
                "{compiler}: no {call} in {calls:#?}"
            );
        }

        assert_eq!(
            calls.join(" ").contains(
                "> shop::pass(3) > shop::fail(3) > non-virtual thunk to shop::Ship::load("
            ),
            target == Target::Linux,
            "{calls:#?}"
        );
        let count = |start: &str| calls.iter().filter(|call| call.starts_with(start)).count();
        assert_eq!(
            [
                count("> shop::Anchor::Anchor("),
                count("> shop::Anchor::~Anchor(")
            ],
            [1, 2],
            "{calls:#?}"
        );
    }
}

#[test]
fn a_cpp_program_and_its_standard_library_survive_a_wildcard() {
    for level in ["-O0", "-O2"] {
        let program = Program::new(Target::Linux).compiler("g++").cflags(&[level]);
        let program = program.source("functions/standard.cc");
        let run = program.trace(&["--trace", "*", "--optimize", "size"]).run();
        assert_eq!(
            (&*run.console, run.code),
            ("1 missing\nbye\n", 0),
            "{level}"
        );
        let calls = run.calls();
        assert!(calls.contains(&"< Farewell::~Farewell".into()), "{level}");
        for wrong in ["::basic_ostringstream()", "__cxa_atexit()"] {
            assert!(!calls.iter().any(|call| call.ends_with(wrong)), "{level}");
        }
    }
}

#[test]
fn a_constructor_that_is_only_declared_gets_the_parameters_of_its_variant() {
    let classes = "struct Root {};\nstruct Middle : virtual Root { Middle(int x); ~Middle(); };\n";
    let library = format!("{classes}Middle::Middle(int) {{}}\nMiddle::~Middle() {{}}");
    let main = format!(
        "{classes}struct Leaf : Middle {{ Leaf() : Middle(5) {{}} }};\nint main() {{ Middle whole(7); Leaf part; }}"
    );
    let program = Program::new(Target::Linux)
        .compiler("g++")
        .code("main.cc", &main);
    let program = program.cflags(&["-g0"]).code("library.cc", &library);
    let events = program
        .trace(&["--trace", "fbt:\"Middle::*\""])
        .run()
        .events();
    let arguments: Vec<_> = events
        .iter()
        .filter_map(|event| event["args"].as_array())
        .collect();
    assert_eq!(
        arguments.iter().map(|all| all.len()).collect::<Vec<_>>(),
        [2, 3, 2, 1]
    );
    assert_eq!([&arguments[0][1], &arguments[1][2]], [7, 5]);
}

#[test]
fn split_dwarf_says_what_whole_dwarf_does() {
    let variants = [
        ("g++", "-gdwarf-4"),
        ("g++", "-fdebug-types-section"),
        ("clang++", "-gdwarf-5"),
    ];
    for (compiler, flag) in variants {
        let [whole, split] = ["-gno-split-dwarf", "-gsplit-dwarf"].map(|splitting| {
            let program = Program::new(Target::Linux).compiler(compiler);
            let program = program
                .cflags(&[flag, splitting])
                .source("functions/classes.cc");
            let program = program.cflags(&["-xc"]).source("functions/table_other.c");
            let mut list = program.tld(&["list", "classes.o"]);
            (list.succeeds().stdout, list, program)
        });
        assert!(whole.0.contains("shop::size(int side)"), "{}", whole.0);
        assert_eq!(split.0, whole.0, "{compiler} {flag}");

        // One that is left from another build must not be believed.
        let (_, mut list, program) = split;
        let file = |name| program.directory().join(name);
        fs::rename(file("table_other.dwo"), file("classes.dwo")).unwrap();
        assert!(!list.succeeds().stdout.contains("int side"));
    }
    let random = RandomProgram::new(41, FUNCTIONS);
    let program = random.add_to(Program::new(Target::Mps2).cflags(&["-gsplit-dwarf"]));
    check(&random, &program, &[], "split DWARF");
}

#[test]
fn a_signature_is_never_guessed() {
    let library = "long scale(char by, double x) { return by * x; }";
    let caller = "#include <stdio.h>\nlong scale(char, double);\nint main(void) { printf(\"%ld\\n\", scale(2, 3.5)); }";
    let expected = ["> scale(2, 3.5)", "< scale = 7"];
    let program = |library_flags: &[&str], caller_flags: &[&str]| {
        let program = Program::new(Target::Linux).file("scale.h", "long scale(char by, double x);");
        program
            .cflags(library_flags)
            .code("scale.c", library)
            .cflags(caller_flags)
            .code("main.c", caller)
    };
    assert_eq!(
        program(&["-g0"], &["-g"])
            .trace(&["--trace", "scale"])
            .run()
            .calls(),
        expected
    );
    assert_eq!(
        program(&[], &["-g0"])
            .ldflags(&["-s"])
            .trace(&["--trace", "scale"])
            .run()
            .calls(),
        expected
    );
    for level in ["-g0", "-g1"] {
        let bare = program(&[level], &[]);
        let error = bare
            .trace_command(&["--trace", "scale", "--via", "wrap"], "a.elf")
            .fails();
        assert!(
            error.contains("no signature") && error.contains("-g"),
            "{error}"
        );
        assert_eq!(
            bare.trace(&["--trace", "scale", "--header", "scale.h"])
                .run()
                .calls(),
            expected
        );
    }

    let ini = "[tracer]\ntrace = scale\nsignatures = s\n[s]\nscale = long, char, int\n";
    let error = program(&[], &[])
        .file("t.ini", ini)
        .trace_command(&["-C", "t.ini"], "a.elf")
        .fails();
    for part in [
        "t.ini:5",
        "long scale(char, int)",
        "long scale(char by, double x)",
    ] {
        assert!(error.contains(part), "{error}");
    }
}

#[test]
fn strings_are_followed_only_when_asked_and_large_values_are_cut() {
    let code = "#include <string.h>\nstruct big { char bytes[3000]; } big = {{7}};\n\
                __attribute__((noipa)) int take(const char *text, struct big value) { return value.bytes[0] + !text; }\n\
                int main(void) { char text[16]; strcpy(text, \"on the stack\"); take(\"constant\", big); take(0, big); return take(text, big); }";
    for target in [Target::Linux, Target::Leon3] {
        let program = Program::new(target).code("text.c", code);
        for (flags, expected) in [
            (&[][..], "null null null"),
            (&["--strings", "8"], r#""constant" null "on the s""#),
        ] {
            let run = program.trace(&[&["--trace", "take"], flags].concat()).run();
            assert_eq!(run.code, 7);
            assert!(
                run.read("report")
                    .succeeds()
                    .stdout
                    .contains("\"constant\"")
            );
            let entries: Vec<_> = run
                .events()
                .into_iter()
                .filter(|event| event["kind"] == "entry")
                .collect();
            let strings: Vec<_> = entries
                .iter()
                .map(|entry| entry["strings"][0].to_string())
                .collect();
            assert_eq!(strings.join(" "), expected, "{target}");
            assert!(
                entries[0]["cut"].as_array().unwrap().contains(&1.into()),
                "{}",
                entries[0]
            );
        }
    }
}

#[test]
fn only_a_function_with_floats_has_its_shim_touch_the_fpu() {
    let flags = ["-mcpu=cortex-m4", "-mfloat-abi=hard"];
    let code = "volatile long long sink;\n\
                __attribute__((noinline)) long long whole(long long x) { return sink = x; }\n\
                __attribute__((noinline)) float real(float x) { sink = 1; return x; }\n\
                void Reset_Handler(void) { real(sink); whole(sink); sink = 0; }";
    let script = Target::Mps2.ldflags();
    let program = Program::new(Target::Mps2)
        .own_startup()
        .cflags(&flags)
        .code("fpu.c", code);
    let program = program
        .ldflags(&flags)
        .ldflags(&script.iter().map(String::as_str).collect::<Vec<_>>());
    let image = program.trace(&["--trace", "whole,real", "-f", &flags.join(" ")]);
    let listing = Target::Mps2
        .tool("objdump")
        .arg("-d")
        .arg(&image.path)
        .succeeds()
        .stdout;
    let with_floats = listing
        .split("\n\n")
        .filter(|function| function.contains("\tv"));
    let names = with_floats.filter_map(|function| function.split(['<', '>']).nth(1));
    let mut ours: Vec<_> = names
        .filter(|name| name.contains("tld") || name.contains("wrap"))
        .collect();
    ours.sort_unstable();
    assert_eq!(ours, ["__tld_near_real", "__wrap_real"]);
}
