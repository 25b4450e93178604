//! What tracing costs, in figures that repeat exactly. The tests guard them, and the benchmark prints them.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::{Image, Program, Running, Target, repository};

/// As in `tests/programs/cost/loop.c`.
pub const CALLS: u64 = 20_000;
const WARM_UP: u64 = 2_000;
pub const FEW_CALLS: [&str; 2] = ["-DCALLS=300", "-DWARM_UP=2"];

pub const BOARDS: [Target; 5] = [
    Target::Mps2,
    Target::Riscv,
    Target::Leon3,
    Target::PowerPc,
    Target::AArch64,
];

/// What the program measured of itself.
#[derive(Clone, Copy)]
pub struct Reading {
    instructions: u64,
    pub stack: u64,
}

impl Reading {
    pub fn parse(console: &str) -> Self {
        let after = |word: &str| {
            let mut words = console
                .split_whitespace()
                .skip_while(|found| *found != word);
            words
                .nth(1)
                .unwrap_or_else(|| panic!("no `{word}` in {console:?}"))
                .parse()
                .unwrap()
        };
        Self {
            instructions: after("elapsed"),
            stack: after("stack"),
        }
    }

    /// The instructions that each call has gained since `plain`.
    pub fn added_to(self, plain: Self) -> f64 {
        (self.instructions - plain.instructions) as f64 / CALLS as f64
    }
}

/// Requires that every call was counted, and that the last ones are there with the right values.
pub fn assert_recorded(events: &[Value]) {
    let lost: u64 = events
        .iter()
        .filter_map(|event| event["count"].as_u64())
        .sum();
    let calls = super::calls(events);
    assert_eq!(lost + calls.len() as u64 - 1, 2 * (WARM_UP + CALLS));
    assert_eq!(
        calls[calls.len() - 2..],
        [
            format!("> f({}, 7)", CALLS - 1),
            format!("< f = {}", CALLS + 6)
        ]
    );
}

/// What the link said that tracing adds, in bytes.
#[derive(Debug)]
pub struct Footprint {
    pub code: u64,
    pub ram: u64,
    /// That of a task, if it is less than the main stack's.
    pub stack: u64,
}

impl Footprint {
    pub fn of(image: &Image) -> Self {
        assert!(image.footprint.contains("at most"), "{}", image.footprint);
        let words = image.footprint.split_whitespace();
        let numbers: Vec<_> = words.filter_map(|word| word.parse().ok()).collect();
        Self {
            code: numbers[0],
            ram: numbers[1],
            stack: numbers[2],
        }
    }
}

/// The code with its constants, and the RAM, as `size` counts them.
pub fn sizes(target: Target, image: &Path) -> (u64, u64) {
    let table = target.tool("size").arg(image).succeeds().stdout;
    let numbers = table.split_whitespace().skip(6).take(3);
    let numbers: Vec<u64> = numbers.map(|word| word.parse().unwrap()).collect();
    (numbers[0], numbers[1] + numbers[2])
}

/// Of sorted stretches where every other record follows a change of context, the usual one of those.
pub fn after_a_change(stretches: &[usize]) -> usize {
    stretches[stretches.len() * 3 / 4]
}

/// The kernel that examples/freertos uses, with its configuration, for Cortex-M3.
fn freertos() -> Program {
    let mut find = Command::new(repository("examples/find-crate"));
    find.args(["freertos-next", "0.12.0", "FreeRTOS-Kernel"]);
    let kernel = find.succeeds().stdout.trim().to_owned();
    let (target, example) = (Target::Mps2, repository("examples/freertos"));
    let port = format!("{kernel}/portable/GCC/ARM_CM3");
    let of_kernel = ["tasks.c", "list.c", "portable/MemMang/heap_4.c"];
    let of_board = target.startup_sources().into_iter();
    let sources = (of_board.map(|name| target.directory().join(name)))
        .chain(of_kernel.map(|name| Path::new(&kernel).join(name)))
        .chain([Path::new(&port).join("port.c"), example.join("support.c")]);
    let program = Program::new(target)
        .own_startup()
        .cflags(&["-ffunction-sections", "-DBOARD_HAS_KERNEL", "-DIN_TASK"])
        .cflags(&["-I", &port, "-I", &format!("{kernel}/include")])
        .cflags(&["-I", example.to_str().unwrap()])
        .ldflags(&target.ldflags().iter().map(|it| &**it).collect::<Vec<_>>());
    sources.fold(program, |program, path| {
        program.source(path.to_str().unwrap())
    })
}

pub struct Workload {
    pub program: Program,
    pub plain: Reading,
    target: Target,
}

impl Workload {
    /// With `SAME_OBJECT` among the `defines`, the caller has `f` itself. `loop.c` has the others.
    pub fn new(target: Target, defines: &[&str]) -> Self {
        Self::within(Program::new(target), target, defines)
    }

    /// The same in a task of FreeRTOS.
    pub fn in_task(defines: &[&str]) -> Self {
        Self::within(freertos(), Target::Mps2, defines)
    }

    fn within(program: Program, target: Target, defines: &[&str]) -> Self {
        let program = program
            .cflags(&["-ffunction-sections"])
            .cflags(defines)
            .source("cost/loop.c");
        let program = match defines.contains(&"-DSAME_OBJECT") {
            true => program.code("never.c", "void never(void) {}"),
            false => program.source("cost/callee.c"),
        };
        let kept: Vec<_> = (1..=8)
            .map(|number| format!("-Wl,-u,more{number}"))
            .collect();
        let program = program
            .ldflags(&["-Wl,--gc-sections"])
            .ldflags(&kept.iter().map(String::as_str).collect::<Vec<_>>());
        let plain = Reading::parse(&program.plain().run().console);
        Self {
            program,
            plain,
            target,
        }
    }

    pub fn trace(&self, flags: &[&str]) -> Image {
        self.program.trace(&[&["--trace", "f"], flags].concat())
    }

    /// A run in which every call is recorded.
    pub fn recording(&self, flags: &[&str]) -> Reading {
        let run = self.trace(flags).run();
        assert_recorded(&run.events());
        Reading::parse(&run.console)
    }

    /// A run in which the trigger never comes. A disabled or stopped shim runs the same code.
    pub fn idle(&self) -> Reading {
        let run = self
            .trace(&["--trace", "never", "--trigger", "never"])
            .run();
        assert_eq!(run.calls(), [""; 0]);
        Reading::parse(&run.console)
    }

    /// The instructions from each masking to its unmasking, in QEMU's log of every instruction.
    /// That is long, so the workload should have [`FEW_CALLS`].
    pub fn masked_stretches(&self, flags: &[&str]) -> Vec<usize> {
        let image = self.trace(flags);
        let mut objdump = self.target.tool("objdump");
        let listing = objdump.arg("-d").arg(&image.path).succeeds().stdout;
        let addresses = |marks: &[&str]| -> HashSet<u64> {
            let lines = listing.lines();
            let marked = lines.filter(|line| marks.iter().any(|mark| line.contains(mark)));
            marked
                .filter_map(|line| u64::from_str_radix(line.split(':').next()?.trim(), 16).ok())
                .collect()
        };
        let masks = addresses(&["cpsid", "csrrc\tt3,mstatus", "csrc\tmstatus"]);
        let unmasks = addresses(&["msr\tPRIMASK", "csrs\tmstatus,t3"]);
        image.run_with(&["--qemu", "-singlestep -d exec,nochain -D steps.log"]);

        let log = fs::read_to_string(self.program.directory().join("steps.log")).unwrap();
        let address = |line: &str| u64::from_str_radix(line.split('/').nth(1)?, 16).ok();
        let mut steps: Vec<u64> = log.lines().filter_map(address).collect();
        // QEMU starts an instruction again when it finds that it touches a device.
        steps.dedup();
        let (mut stretches, mut start) = (Vec::new(), None);
        for (step, address) in steps.iter().enumerate() {
            if masks.contains(address) {
                start = start.or(Some(step));
            } else if unmasks.contains(address) {
                stretches.extend(start.take().map(|start| step - start));
            }
        }
        assert!(stretches.len() >= 600, "the log does not show every record");
        stretches.sort_unstable();
        stretches
    }

    /// The bytes of the default ring for each call that it holds when it is full.
    pub fn buffer_bytes(&self) -> f64 {
        let events = self.trace(&["--mode", "stop"]).run().events();
        let kept = events
            .iter()
            .filter(|event| event["kind"] != "lost")
            .count();
        2.0 * 16384.0 / kept as f64
    }

    /// The code and constants that each traced function adds, and those that are there once.
    pub fn code_bytes(&self, flags: &[&str]) -> (u64, u64) {
        // The linker would drop the shims that nothing calls.
        let kept: String = (1..=8)
            .map(|number| format!("-Wl,-u,__wrap_more{number}\n"))
            .collect();
        fs::write(self.program.directory().join("kept"), kept).unwrap();
        let mut link = self
            .program
            .trace_command(&[&["--trace", "f,more*"], flags].concat(), "nine.elf");
        link.arg("@kept").succeeds();
        let size = |path: &Path| sizes(self.target, path).0;
        let (none, one) = (
            size(&self.program.plain().path),
            size(&self.trace(flags).path),
        );
        let each = (size(&self.program.directory().join("nine.elf")) - one) / 8;
        (each, one - none - each)
    }
}
