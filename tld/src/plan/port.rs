//! Chooses the port: how a shim masks interrupts, reads the clock and learns the context.

use serde::Serialize;

use crate::config::{Optimize, Options};
use crate::error::{Error, Result};
use crate::program::Program;
use crate::schema::{Clock, Rings};
use crate::target::board::{self, Board, Direction};
use crate::target::{System, Target};

/// The program's own functions, and else those with which `trace-buffer` enters a critical section.
const OWN_MASKS: [&str; 2] = ["tld_port_", "tld_port_critical_"];

/// On Linux the shared routine is nearly as fast, so beyond this many the quicker link wins.
const MANY_PROBES: usize = 500;

/// What the templates in `generators/` are told.
#[derive(Clone, Debug, Serialize)]
pub struct Port {
    pub system: System,
    /// The template for a bare CPU.
    pub cpu: &'static str,
    /// Whether shims write short records by themselves.
    pub inlines: bool,
    /// Whether shims write by themselves to a single ring that starts out zeroed.
    pub is_plain: bool,
    /// The fast path that is written in assembly, if the port is plain enough for one.
    pub by_hand: Option<&'static str>,
    /// Whether the port calls functions of the program, which may be traced.
    pub calls_out: bool,
    /// Whether every record marks its ring as busy, because masking does not keep all writers out.
    pub guarded: bool,
    pub many_cpus: bool,
    /// Whether anything can switch recording off or on. If not, the code for that is left out.
    pub switches: bool,
    /// How the names of the program's own `mask` and `unmask` start, if it has them.
    pub own_mask: Option<&'static str>,
    /// Whether the program has every `tld_port_` function.
    pub is_whole: bool,
    /// On Linux: a shim may be called before there is thread-local storage.
    pub awaits_tls: bool,
    /// On RTEMS: the time is the CPU counter's, set against the uptime.
    pub rtems_counter: bool,
    /// On RTEMS: the time is the uptime.
    pub rtems_uptime: bool,
    #[serde(skip)]
    pub counter: Counter,
}

/// The raw counter in records.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Counter {
    #[serde(skip)]
    pub clock: Clock,
    pub mask: u32,
    /// All ones if it counts down.
    pub flip: u32,
    /// The bits that count of the word above it, where there is one.
    pub high_mask: u32,
    /// How many low bits can change without the runtime being told.
    pub unkeyed_bits: u32,
    pub unkeyed_mask: u32,
    /// Whether the runtime has to see every wrap.
    pub needs_ticks: bool,
}

impl Counter {
    fn new(width: u32, counts_down: bool, rate: Option<u64>) -> Self {
        let low_bits = |bits: u32| ((1u64 << bits.min(32)) - 1) as u32;
        let needs_ticks = width <= 32;
        // A change in the top bits sends a record to the runtime, which is how that sees each wrap.
        let unkeyed_bits = match width {
            33.. => 32,
            24.. => width - 8,
            _ => width - 4,
        };
        let longest_gap = |rate: u64| {
            let ticks = (1u128 << width) - (1 << unkeyed_bits);
            u64::try_from(ticks * 1_000_000_000 / u128::from(rate)).ok()
        };
        Self {
            clock: Clock {
                bits: width.min(32) as u8,
                counts_down,
                longest_gap_ns: rate.filter(|_| needs_ticks).and_then(longest_gap),
            },
            mask: low_bits(width),
            flip: if counts_down { u32::MAX } else { 0 },
            high_mask: low_bits(width.saturating_sub(32)),
            unkeyed_bits,
            unkeyed_mask: low_bits(unkeyed_bits),
            needs_ticks,
        }
    }
}

impl Port {
    pub fn new(
        target: &Target,
        program: &Program,
        rings: &Rings,
        options: &Options,
        probes: usize,
    ) -> Result<Self> {
        let mut port = Self {
            system: target.system,
            cpu: "other-cpu",
            inlines: match options.optimize {
                Some(goal) => goal == Optimize::Speed,
                None => target.system != System::Linux || probes <= MANY_PROBES,
            },
            is_plain: false,
            by_hand: None,
            calls_out: false,
            guarded: false,
            many_cpus: rings.cpus > 1,
            switches: target.system != System::Bare
                || !(options.triggers.is_empty() && options.stop_triggers.is_empty())
                || options.gen_triggers.is_some()
                || options.script.is_some()
                || program.references_any("__tld_"),
            own_mask: None,
            is_whole: false,
            awaits_tls: target.system == System::Linux && program.is_static(),
            rtems_counter: false,
            rtems_uptime: false,
            counter: Counter::new(64, false, None),
        };
        match (target.system, &target.board) {
            (System::Bare, Some(board)) => port.fit_board(board, target, program)?,
            (System::Rtems, _) => port.fit_rtems(program),
            _ => {}
        }
        // A port that calls functions gains little from being repeated in each shim.
        port.inlines &= !(port.guarded && port.calls_out);
        port.is_plain = port.inlines && !port.many_cpus && options.noinit.is_none();
        port.by_hand = port.by_hand.filter(|_| port.is_plain);
        Ok(port)
    }

    fn fit_rtems(&mut self, program: &Program) {
        // This BSP's counter calls nothing that could be traced, so only the slow path needs a guard.
        let has_plain_counter = program.defines("LEON3_Cpu_Index");
        let has_uptime = program.defines("_Timecounter_Install");
        self.calls_out = true;
        self.guarded = !has_plain_counter;
        self.many_cpus |= program.defines("_SMP_Processor_maximum");
        self.rtems_counter = has_uptime && has_plain_counter;
        self.rtems_uptime = has_uptime && !has_plain_counter;
        self.by_hand = self.rtems_counter.then_some("sparc");
        // A LEON3's GPTIMER counts down.
        self.counter = Counter::new(if has_uptime { 64 } else { 32 }, self.rtems_counter, None);
    }

    fn fit_board(&mut self, board: &Board, target: &Target, program: &Program) -> Result<()> {
        let (context, cpu) = (&board.context, &target.cpu);
        let unfit = |what: &str, help: &str| {
            Err(Error::new(format!("the board `{}` {what}", board.name)).help(help))
        };
        let Some(clock) = &board.clock else {
            return unfit("has no clock", "give it a [clock] table");
        };
        self.is_whole = clock.counter.is_of_own_port();
        let has = |name: String| program.defines(&name) || program.offers(&name);
        let has_pair = |start: &&str| has(format!("{start}mask")) && has(format!("{start}unmask"));
        self.own_mask = match self.is_whole {
            true => Some(OWN_MASKS[0]),
            false => OWN_MASKS.into_iter().find(has_pair),
        };
        self.cpu = match cpu.name() {
            "cortex-m" => "arm",
            "riscv32" | "riscv64" => "riscv",
            "sparc" => "sparc",
            _ if self.own_mask.is_some() => "other-cpu",
            _ => {
                let help = "define tld_port_mask and tld_port_unmask in the firmware";
                return unfit(
                    "has a CPU on which tld does not know how to mask interrupts",
                    help,
                );
            }
        };
        if matches!(clock.counter, board::Counter::Csr(_)) && self.cpu != "riscv" {
            return unfit(
                "reads its clock from a RISC-V CSR, but the program is for another CPU",
                "name the right board with --board",
            );
        }
        let mut addresses: Vec<_> = clock.setup.iter().map(|write| write.address).collect();
        if let board::Counter::Address(address) = clock.counter {
            addresses.push(address);
        }
        if let Some(address) = addresses.iter().find(|&&at| at >> 32 != 0 && !cpu.is_64) {
            let what = format!("has a register at {address:#x}, beyond this 32-bit CPU's reach");
            return unfit(&what, "check the addresses in its [clock] table");
        }
        if self.many_cpus && context.cpu.is_none() && !matches!(self.cpu, "riscv" | "sparc") {
            return unfit(
                "does not say which CPU is running",
                "give it `cpu` in its [context] table, or leave --cpus out",
            );
        }
        let may_call = |expression: &Option<String>| {
            expression.as_ref().is_some_and(|text| text.contains('('))
        };
        self.calls_out = matches!(clock.counter, board::Counter::Function(_))
            || may_call(&context.task)
            || may_call(&context.interrupt);
        // SPARC cannot mask level 15, and nothing tells a handler that it has interrupted a record.
        self.guarded =
            self.calls_out || self.own_mask.is_some() || context.nmi || self.cpu == "sparc";
        let knows_counter = match clock.counter {
            board::Counter::Address(_) => self.cpu == "arm" && clock.width == 32,
            board::Counter::Csr(_) => !cpu.is_64 && clock.width > 32,
            board::Counter::Function(_) => false,
        };
        let has_own_context = context.task.is_some() || context.interrupt.is_some();
        self.by_hand = (knows_counter && !self.guarded && !has_own_context).then_some(self.cpu);
        self.counter = Counter::new(
            clock.width.into(),
            clock.direction == Direction::Down,
            Some(clock.rate),
        );
        Ok(())
    }
}
