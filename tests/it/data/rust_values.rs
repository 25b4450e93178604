//! Random Rust values read as Rust writes them, or are unknown.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Program, Random, Running, Target};
use crate::values::cpus::{Cpu, USUAL};

const FUNCTIONS: usize = 30;

const PRELUDE: &str = r#"#![no_std]
#![allow(warnings)]
extern crate alloc;
use alloc::string::String;
use core::alloc::{GlobalAlloc, Layout};
use core::hint::black_box;
#[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
#[unsafe(no_mangle)] extern "C" fn rust_eh_personality() {}
unsafe extern "C" { fn malloc(size: usize) -> *mut u8; }
#[global_allocator] static HEAP: Heap = Heap;
struct Heap;
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 { malloc(layout.size()) }
    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}
enum Fault { BadNumber, TooLong }
use Fault::*;
#[inline(never)] fn find(name: &str, limit: Option<u32>) -> Option<usize> {
    name.bytes().take(limit? as usize).position(|byte| byte == b'=')
}
#[inline(never)] fn parse(text: &str) -> Result<u32, Fault> { text.parse().map_err(|_| BadNumber) }
"#;

#[derive(Clone)]
enum Type {
    Integer(&'static str),
    Char,
    Str,
    String,
    Bytes,
    Fault,
    Option(Box<Type>),
    Result(Box<Type>),
    Tuple(Box<[Type; 2]>),
    /// Of this number, with the variants `Idle`, `Pair(A, u8)` and `Move { x: B }`.
    Enum(usize, Box<[Type; 2]>),
}

/// A value as the source, the tree and JSON have it.
struct Sample {
    source: String,
    shown: String,
    json: Value,
}

impl Sample {
    fn plain(text: String, json: Value) -> Self {
        let (source, shown) = (text.clone(), text);
        Self {
            source,
            shown,
            json,
        }
    }

    fn inside(self, variant: &str) -> Self {
        Self {
            source: format!("{variant}({})", self.source),
            shown: format!("{variant}({})", self.shown),
            json: json!({variant: self.json}),
        }
    }

    fn beside(self, other: Self) -> Self {
        Self {
            source: format!("{}, {}", self.source, other.source),
            shown: format!("{}, {}", self.shown, other.shown),
            json: json!([self.json, other.json]),
        }
    }
}

impl Type {
    fn spelling(&self) -> String {
        match self {
            Self::Integer(name) => (*name).into(),
            Self::Char => "char".into(),
            Self::Str => "&'static str".into(),
            Self::String => "String".into(),
            Self::Bytes => "&'static [u8]".into(),
            Self::Fault => "Fault".into(),
            Self::Option(inner) => format!("Option<{}>", inner.spelling()),
            Self::Result(inner) => format!("Result<{}, Fault>", inner.spelling()),
            Self::Tuple(both) => format!("({}, {})", both[0].spelling(), both[1].spelling()),
            Self::Enum(number, _) => format!("E{number}"),
        }
    }
}

struct Generator {
    random: Random,
    source: String,
}

impl Generator {
    fn pick<T: Copy>(&mut self, among: &[T]) -> T {
        among[self.random.below(among.len())]
    }

    /// It holds at most two strings or slices.
    fn any_type(&mut self, depth: usize) -> Type {
        match self.random.below([7, 10, 14][depth]) {
            0 | 1 => Type::Integer(self.pick(&["u8", "i16", "u32", "i64"])),
            2 => Type::Char,
            3 => Type::Str,
            4 => Type::String,
            5 => Type::Bytes,
            6 => Type::Fault,
            7 | 8 => Type::Option(self.any_type(depth - 1).into()),
            9 => Type::Result(self.any_type(depth - 1).into()),
            10 | 11 => Type::Tuple([self.any_type(1), self.any_type(0)].into()),
            _ => {
                let (both, number) = ([self.any_type(0), self.any_type(1)], self.source.len());
                let [a, b] = both.each_ref().map(Type::spelling);
                writeln!(
                    self.source,
                    "enum E{number} {{ Idle, Pair({a}, u8), Move {{ x: {b} }} }}"
                )
                .unwrap();
                Type::Enum(number, both.into())
            }
        }
    }

    fn sample(&mut self, ty: &Type) -> Sample {
        let named = |name: &str| Sample::plain(name.into(), json!(name));
        match ty {
            Type::Integer(name) => {
                let (bits, unused) = (self.random.bits(), 64 - name[1..].parse::<u32>().unwrap());
                let number = if name.starts_with('i') {
                    bits as i64 >> unused
                } else {
                    (bits >> unused) as i64
                };
                Sample::plain(number.to_string(), json!(number))
            }
            Type::Char => {
                let letter = self.pick(&['a', 'ß', '🦀', '\n', '\'']);
                Sample::plain(format!("{letter:?}"), json!(letter))
            }
            Type::Str | Type::String => {
                let text = self.pick(&["", "x", "baud=9600", "größe \"3\"\n"]);
                let mut sample = Sample::plain(format!("{text:?}"), json!(text));
                sample.source += if matches!(ty, Type::String) {
                    ".into()"
                } else {
                    ""
                };
                sample
            }
            Type::Bytes => {
                let bytes = self.pick(&[&[][..], &[0], &[1_u8, 0, 255, 7, 9]]);
                let mut sample = Sample::plain(format!("{bytes:?}"), json!(bytes));
                sample.source = format!("<[u8; _]>::as_slice(&{bytes:?})");
                sample
            }
            Type::Fault => named(self.pick(&["BadNumber", "TooLong"])),
            Type::Option(_) if self.random.below(3) == 0 => named("None"),
            Type::Option(inner) => self.sample(inner).inside("Some"),
            Type::Result(_) if self.random.below(3) == 0 => self.sample(&Type::Fault).inside("Err"),
            Type::Result(inner) => self.sample(inner).inside("Ok"),
            Type::Tuple(both) => {
                let mut pair = self
                    .sample(&both[0])
                    .beside(self.sample(&both[1]))
                    .inside("");
                pair.json = pair.json[""].take();
                pair
            }
            Type::Enum(number, both) => {
                let mut sample = match self.random.below(3) {
                    0 => named("Idle"),
                    1 => self
                        .sample(&both[0])
                        .beside(self.sample(&Type::Integer("u8")))
                        .inside("Pair"),
                    _ => {
                        let x = self.sample(&both[1]);
                        Sample {
                            source: format!("Move {{ x: {} }}", x.source),
                            shown: format!("Move{{x={}}}", x.shown),
                            json: json!({"Move": {"x": x.json}}),
                        }
                    }
                };
                sample.source = format!("E{number}::{}", sample.source);
                sample
            }
        }
    }

    /// Adds a function and its caller, and gives the arguments and the result.
    fn add_function(&mut self, index: usize) -> (Vec<Sample>, Sample) {
        let types: Vec<_> = (0..=self.random.below(3))
            .map(|_| self.any_type(2))
            .collect();
        let arguments: Vec<_> = types.iter().map(|ty| self.sample(ty)).collect();
        let returns = self.any_type(2);
        let result = self.sample(&returns);
        let [mut parameters, mut body, mut given] = [const { String::new() }; 3];
        for (at, (ty, sample)) in types.iter().zip(&arguments).enumerate() {
            write!(parameters, "a{at}: {}, ", ty.spelling()).unwrap();
            write!(body, "black_box({}a{at}); ", self.pick(&["", "&"])).unwrap();
            write!(given, "black_box({}), ", sample.source).unwrap();
        }
        let (returns, returned) = (returns.spelling(), &result.source);
        writeln!(
            self.source,
            "#[inline(never)] fn random_{index}({parameters}) -> {returns} {{ black_box({index}); {body}black_box({returned}) }}\n\
             #[inline(never)] fn call_{index}() {{ black_box(random_{index}({given})); }}"
        )
        .unwrap();
        (arguments, result)
    }
}

fn has_library(target: &str) -> bool {
    let mut rustc = Command::new("rustc");
    rustc.args(["--print", "target-libdir", "--target", target]);
    let is_there = Path::new(rustc.succeeds().stdout.trim()).exists();
    if !is_there {
        eprintln!("skipped for {target}: run `rustup target add {target}`");
    }
    is_there
}

fn build(cpu: &Cpu, source: &str, level: &str) -> Program {
    let program = Program::new(cpu.variant.target).file("app.rs", source);
    Command::new("rustc")
        .current_dir(program.directory())
        .args([
            "--edition=2024",
            "--crate-type=staticlib",
            "-g",
            "-Cpanic=abort",
            "-Clto",
        ])
        .arg(format!("-Copt-level={level}"))
        .args(["--target", cpu.rust.unwrap(), "app.rs"])
        .succeeds();
    program.ldflags(&["libapp.a", "-Wl,--gc-sections"])
}

/// `TLD_TEST_SEEDS=12` tries more programs than one for each CPU.
#[test]
fn random_rust_values_are_right_or_unknown() {
    let rounds = std::env::var("TLD_TEST_SEEDS").map_or(1, |count| count.parse().unwrap());
    let cpus: Vec<_> = USUAL
        .iter()
        .filter(|cpu| cpu.rust.is_some_and(has_library))
        .collect();
    let (mut known, mut all) = (0, 0);
    for (seed, cpu) in (0..rounds).flat_map(|round| (100 * round..).zip(cpus.clone())) {
        let mut generator = Generator {
            random: Random(seed),
            source: PRELUDE.into(),
        };
        let functions: Vec<_> = (0..FUNCTIONS)
            .map(|it| generator.add_function(it))
            .collect();
        let calls: String = (0..FUNCTIONS).map(|it| format!("call_{it}(); ")).collect();
        let source = format!(
            "{}#[unsafe(no_mangle)] extern \"C\" fn main() -> i32 {{ {calls}\
             if parse(black_box(\"9k6\")).is_ok() {{ return 1 }} \
             find(black_box(\"baud=9600\"), black_box(Some(8))).map_or(1, |at| at as i32 - 4) }}",
            generator.source
        );
        let level = ["2", "s", "0"][(seed + seed / 100) as usize % 3];
        let context = format!("{} -O{level}, seed {seed}", cpu.variant.target);
        let flags = [
            "--trace",
            "app::random_*,app::find,app::parse",
            "--strings",
            "32",
        ];
        let run = build(cpu, &source, level).trace(&flags).run();
        assert_eq!(run.code, 0, "{context}: {run:?}");

        let events = run.events();
        let tree = run
            .read("report")
            .args(["--format", "tree"])
            .succeeds()
            .stdout;
        assert_eq!(events.len(), 2 * FUNCTIONS + 4, "{context}");
        let lines = tree.lines().skip(1);
        for (((arguments, result), pair), line) in functions.iter().zip(events.chunks(2)).zip(lines)
        {
            let arguments = arguments.iter().enumerate();
            let arguments = arguments.map(|(at, it)| (it, &pair[0]["args"][at], format!("a{at}=")));
            for (sample, recorded, before) in
                arguments.chain([(result, &pair[1]["ret"], ") = ".into())])
            {
                all += 1;
                if !recorded.is_null() {
                    known += 1;
                    assert_eq!(*recorded, sample.json, "{context}: {line}");
                    assert!(
                        line.contains(&(before + &sample.shown)),
                        "{context}: {} in {line}",
                        sample.shown
                    );
                }
            }
        }
        // Unoptimised, `main` hands the result on with no instruction that shows where it is.
        let found = r#"app::find(name="baud=9600", limit=Some(8)) = Some(4)"#;
        let parsed = r#"app::parse(text="9k6") = Err(BadNumber)"#;
        assert!(
            (level == "0" || tree.contains(found)) && tree.contains(parsed),
            "{context}: {tree}"
        );
        println!("{context}: {known} of {all} values are known so far");
    }
    assert!(10 * known >= 8 * all, "{known} of {all}");
}

#[test]
fn a_result_in_memory_is_unknown_if_too_many_calls_are_open() {
    const NESTED: &str = r#"
        #[inline(never)] fn nest(depth: u32) -> [u32; 3] {
            [depth, if depth == 0 { 0 } else { black_box(nest(depth - 1))[0] }, 7]
        }
        #[unsafe(no_mangle)] extern "C" fn main() -> u32 { nest(black_box(49))[0] - 49 }"#;
    let cpu = USUAL.iter().find(|it| it.variant.target == Target::Mps2);
    let program = build(cpu.unwrap(), &[PRELUDE, NESTED].concat(), "s");
    let events = program
        .trace(&["--trace", "app::nest", "--strings", "8"])
        .run()
        .events();
    assert_eq!(events.len(), 100);
    let mut known = 0;
    for (depth, exit) in (0_u32..).zip(&events[50..]) {
        let is_right = exit["ret"] == json!([depth, depth.saturating_sub(1), 7]);
        assert!(
            (is_right || exit["ret"].is_null()) && exit.get("tail").is_none(),
            "{exit}"
        );
        known += usize::from(is_right);
    }
    assert!((24..=32).contains(&known), "{known}");
}

#[test]
fn a_capture_reads_as_rust() {
    const METER: &str = r#"
        struct Meter { name: String, unit: &'static str, last: Option<u16> }
        static mut LIMITS: (u8, char) = (3, 'V');
        impl Meter {
            #[inline(never)] fn add(&mut self, samples: &[i16], tag: &str) {
                self.last = Some(black_box(samples).len() as u16);
                black_box((self, tag, &raw mut LIMITS));
            }
        }
        #[unsafe(no_mangle)] extern "C" fn main() -> u32 {
            Meter { name: "a long name".into(), unit: "mV", last: None }.add(black_box(&[1, -2]), black_box(&"abc"[..2]));
            0
        }"#;
    let cpu = USUAL.iter().find(|it| it.variant.target == Target::Riscv);
    let program = build(cpu.unwrap(), &[PRELUDE, METER].concat(), "s");
    let entry = "app::Meter::add(self.name, samples[samples.length], app::LIMITS)";
    let flags = [
        "--capture",
        entry,
        "--capture",
        "app::Meter::add:return(*self)",
        "--capture-bytes",
        "6",
    ];
    let events = program.trace(&flags).run().events();
    assert_eq!(
        events[0]["captured"],
        json!({"self.name": "a long", "samples[samples.length]": [1, -2], "app::LIMITS": [3, "V"]})
    );
    assert_eq!(events[0]["captured_cut"], json!(["self.name"]));
    assert_eq!(
        events[1]["captured"]["*self"],
        json!({"name": "a long", "unit": "mV", "last": {"Some": 2}})
    );

    const SCRIPT: &str = r#"
        :app::Meter::add:entry if (string)tag == "ab" { print (string)self.name, (string)tag, samples[1] }
        :app::Meter::add:return { print (string)self.unit }"#;
    let program = program.file("s.d", SCRIPT);
    let entry = "app::Meter::add((string)self.name, (string)tag, samples[2])";
    let captured = program
        .trace(&["--capture", entry, "--capture", flags[3]])
        .run();
    let scripted = program.trace(&["--script", "s.d"]).run();
    for answer in [
        captured.read("query").arg(SCRIPT),
        &mut scripted.read("query"),
    ] {
        assert_eq!(answer.succeeds().stdout, "a long name ab -2\nmV\n");
    }
}
