//! The order and the values of records, against QEMU's log of every instruction's registers.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::{Patched, patch_all, patched_functions};
use crate::support::{Image, Program, Running, Target, Variant, repository};

/// What QEMU's log calls a CPU's registers.
pub struct Registers {
    /// The program counter comes first in each entry, or last.
    pub pc: &'static str,
    pub sp: &'static str,
    pub link: &'static str,
    /// From what the link register holds to where the call returns.
    pub return_address: fn(u64) -> u64,
    pub arguments: &'static [&'static str],
    /// The names and values in one line of the log.
    pub parse: fn(&str) -> Vec<(String, u64)>,
}

const ARM: Registers = Registers {
    pc: "R15",
    sp: "R13",
    link: "R14",
    return_address: |link| link & !1,
    arguments: &["R00", "R01", "R02", "R03"],
    parse: assignments,
};

/// Each `NAME=DIGITS` of a line.
pub fn assignments(line: &str) -> Vec<(String, u64)> {
    let pairs = line.split(' ').filter_map(|pair| pair.split_once('='));
    let number =
        |(name, digits): (&str, _)| Some((name.into(), u64::from_str_radix(digits, 16).ok()?));
    pairs.filter_map(number).collect()
}

/// An entry with its argument registers, or an exit with its result register.
#[derive(Debug, PartialEq)]
struct Step {
    name: String,
    is_entry: bool,
    values: Vec<u64>,
}

struct Frame<'a> {
    function: &'a Patched,
    stack: u64,
    returns_to: u64,
}

/// Follows calls by the registers alone: it decodes no instruction.
fn steps_in_log(
    log: impl BufRead,
    registers: &Registers,
    functions: &[Patched],
    starts: &BTreeSet<u64>,
) -> Vec<Step> {
    let functions: BTreeMap<_, _> = functions
        .iter()
        .map(|function| (function.address, function))
        .collect();
    let (mut state, mut frames, mut steps) = (BTreeMap::new(), Vec::<Frame<'_>>::new(), Vec::new());
    let mut follow = |state: &BTreeMap<String, u64>| {
        let (pc, stack) = (state[registers.pc], state[registers.sp]);
        let values: Vec<_> = registers
            .arguments
            .iter()
            .map(|&name| state[name])
            .collect();
        let mut leave = |frames: &mut Vec<Frame<'_>>, returns_to: u64, values: &[u64]| {
            while let Some(frame) =
                frames.pop_if(|frame| (frame.stack, frame.returns_to) == (stack, returns_to))
            {
                steps.extend(frame.function.has_exit.then(|| Step {
                    name: frame.function.name.clone(),
                    is_entry: false,
                    values: values.into(),
                }));
            }
        };
        leave(&mut frames, pc, &values[..1]);
        let returns_to = (registers.return_address)(state[registers.link]);
        let function = functions.get(&pc);
        let is_loop = frames.last().is_some_and(|top| {
            (top.function.address, top.stack, top.returns_to) == (pc, stack, returns_to)
        });
        // A tail call ends here if nothing records its callee's return.
        if starts.contains(&pc) && !is_loop && !function.is_some_and(|function| function.has_exit) {
            leave(&mut frames, returns_to, &[]);
        }
        if let Some(function) = function.filter(|_| !is_loop) {
            frames.push(Frame {
                function,
                stack,
                returns_to,
            });
            steps.push(Step {
                name: function.name.clone(),
                is_entry: true,
                values,
            });
        }
    };
    let mut first = None;
    for (name, value) in log
        .lines()
        .flat_map(|line| (registers.parse)(&line.unwrap()))
    {
        if *first.get_or_insert_with(|| name.clone()) == name && !state.is_empty() {
            follow(&state);
        }
        state.insert(name, value);
    }
    steps
}

/// Runs `image` and, with `qemu`, its unpatched twin. Requires the same calls in the same order.
#[track_caller]
pub fn compare(
    target: Target,
    program: &Program,
    image: &Image,
    qemu: &str,
    registers: &Registers,
) {
    let mut words = qemu.split(' ');
    let mut simulator = Command::new("timeout");
    simulator.args(["120", words.next().unwrap()]).args(words);
    simulator.args(
        "-display none -monitor none -nic none -serial stdio -kernel unpatched.elf".split(' '),
    );
    simulator.args("-singlestep -d cpu,nochain -D registers.log".split(' '));
    let plain = simulator.current_dir(program.directory()).succeeds();
    let run = image.run();
    let printed = plain.stdout + &plain.stderr;
    assert!(
        run.console.ends_with(" done 15\n") && printed.contains(&run.console),
        "{printed} {run:?}"
    );

    let symbols = target.tool("nm").arg(&image.path).succeeds().stdout;
    let starts = symbols
        .lines()
        // A prologue calls these, with the stack and the link register as they came.
        .filter(|line| !line.contains(" __riscv_save_"))
        .filter_map(|line| u64::from_str_radix(line.split(' ').next()?, 16).ok());
    // These return to a case of their caller's switch, where the registers do not show a return.
    let is_plain = |name: &str| !name.starts_with("__gnu_thumb1_case");
    let mut functions = patched_functions(target, image);
    functions.retain(|function| is_plain(&function.name));
    let log = BufReader::new(fs::File::open(program.directory().join("registers.log")).unwrap());
    let expected = steps_in_log(log, registers, &functions, &starts.collect());
    let mut events = run.events();
    events.retain(|event| event["name"].as_str().is_none_or(is_plain));
    for (index, (event, step)) in events.iter().zip(&expected).enumerate() {
        let context = format!("record {index} of {qemu}: {event} against {step:x?}");
        assert_eq!(
            (event["name"].as_str(), event["kind"] == "entry"),
            (Some(&*step.name), step.is_entry),
            "{context}"
        );
        let values = event["args"]
            .as_array()
            .map_or(std::slice::from_ref(&event["ret"]), Vec::as_slice);
        for (value, register) in values
            .iter()
            .zip(&step.values)
            .filter(|_| step.name.starts_with("t_"))
        {
            let is_void = !step.is_entry && event.get("ret").is_none();
            assert!(is_void || number(value) == Some(*register), "{context}");
        }
    }
    assert_eq!(events.len(), expected.len(), "{qemu}");
    let own = functions
        .iter()
        .filter(|function| function.name.starts_with("t_"));
    let whole = own.filter(|function| function.has_exit).count();
    assert!(
        whole >= 20 && events.len() > 400,
        "{whole} functions made {} records",
        events.len()
    );
}

fn number(value: &Value) -> Option<u64> {
    let pointer = || u64::from_str_radix(value.as_str()?.strip_prefix("0x")?, 16).ok();
    value.as_u64().or_else(pointer)
}

/// Patches every function of the program that `compile` makes for `variant`, and compares.
#[track_caller]
pub fn compare_on(variant: Variant, registers: &Registers, compile: impl Fn(Program) -> Program) {
    let (target, program) = (variant.target, compile(variant.program()));
    let image = patch_all(&program, &target.compiler(), &variant.link_flags());
    compare(target, &program, &image, &variant.qemu(), registers);
}

pub fn with_gcc(flags: &str) -> impl Fn(Program) -> Program {
    let flags: Vec<_> = flags.split(' ').collect();
    move |program| program.cflags(&flags).source("patches/shapes.c")
}

/// `headers` is the folder of the C library's.
pub fn with_clang(flags: &str, headers: impl AsRef<Path>) -> impl Fn(Program) -> Program {
    move |program| {
        let mut clang = Command::new("clang");
        clang.args(flags.split(' ')).args(["-g", "-c", "-isystem"]);
        clang.arg(headers.as_ref());
        clang.arg(repository("tests/programs/patches/shapes.c"));
        clang.current_dir(program.directory()).succeeds();
        program.ldflags(&["shapes.o"])
    }
}

const NEWLIB: &str = "/usr/include/newlib";

#[test]
fn thumb2_records_what_qemu_logs() {
    let cortex_m3 = Variant::with(Target::Mps2, "-mcpu=cortex-m3");
    for level in ["-O0", "-Os", "-O2"] {
        compare_on(cortex_m3, &ARM, with_gcc(level));
    }
    let clang = "--target=thumbv7m-none-eabi -fshort-enums -O2";
    compare_on(cortex_m3, &ARM, with_clang(clang, NEWLIB));
}

#[test]
fn thumb2_with_an_fpu_records_what_qemu_logs() {
    let enable = "__attribute__((constructor)) static void fpu(void) { *(volatile unsigned *)0xE000ED88 = 15 << 20; }";
    compare_on(Variant::CORTEX_M4, &ARM, |program| {
        with_gcc("-O2")(program).code("fpu.c", enable)
    });
}

#[test]
fn thumb1_records_what_qemu_logs() {
    for level in ["-Os", "-O2"] {
        compare_on(Variant::CORTEX_M0, &ARM, with_gcc(level));
    }
    let clang = "--target=thumbv6m-none-eabi -fshort-enums -Os";
    compare_on(Variant::CORTEX_M0, &ARM, with_clang(clang, NEWLIB));
}

#[test]
fn arm_mode_records_what_qemu_logs() {
    for level in ["-Os", "-O2"] {
        compare_on(Variant::CORTEX_A9, &ARM, with_gcc(level));
    }
}
