//! Bare metal, and any kernel that a board's file can describe.

use serde::Serialize;
use trace_buffer::format::record::Head;

use super::context;
use super::counter::Counter;
use super::port::{self, Exclusion, FastPath, Writing};
use super::{Loading, Os, Port, Request, RingSizes, Scheduler, privilege};
use crate::arch::{CoreCounter, Cpu, TunedClock};
use crate::error::{Error, Result};
use crate::program::Program;
use crate::schema::Mode;
use crate::target::board::{self, Board, Clock, Direction, Unprivileged};

/// The program's own functions, and else those with which `trace-buffer` enters a critical section.
const OWN_MASKS: [&str; 2] = ["tld_port_", "tld_port_critical_"];

pub struct Bare;

/// What `generators/bare/` is told.
#[derive(Clone, Debug, Serialize)]
pub struct Details {
    #[serde(flatten)]
    pub(super) writing: Writing,
    /// Whether the CPU's folder has a port.
    knows_cpu: bool,
    /// How the names of the program's own `mask` and `unmask` start, if it has them.
    own_mask: Option<&'static str>,
    clock: Source,
    /// The width of what a clock function returns.
    function_bits: u32,
    /// Ticks a second.
    rate: u64,
    core_counter: Option<CoreCounter>,
    /// Whether the program calls `tld_tick` at all.
    is_ticked: bool,
    /// Whether the CPU's state can mislead about being in a trap.
    nests_traps: bool,
    /// The variable that is all there is to `context.task`, if it is that simple.
    task_word: Option<String>,
    /// Whether the port runs none of the board's own C, which might depend on the stack that it is on.
    is_known: bool,
}

/// What the counter is read from. Each has a template of its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Source {
    Address,
    Core,
    Csr,
    Function,
}

impl Os for Bare {
    fn shim_flags(&self) -> &'static [&'static str] {
        &["-ffreestanding"]
    }

    fn loading(&self) -> Loading {
        Loading::Image
    }

    fn saves_floats(&self) -> bool {
        false
    }

    fn runtime_folder(&self) -> &'static str {
        "board"
    }

    fn port(&self, request: &Request<'_>) -> Result<Port> {
        let Some(board) = &request.target.board else {
            return Ok(without_recorder(request));
        };
        let Some(clock) = &board.clock else {
            return Err(unfit(board, "has no clock").help("give it a [clock] table"));
        };
        let (context, cpu) = (&board.context, &request.target.cpu);
        let (own_mask, many_cpus) = (own_mask(clock, request.program), request.rings > 1);
        check(board, clock, cpu, own_mask.is_some(), many_cpus)?;
        let Some(rate) = request.options.clock_rate.or(clock.rate) else {
            let help = "give the rate at which it counts, such as --clock-rate 168MHz";
            return Err(unfit(board, "does not say how fast its clock is").help(help));
        };
        let source = match clock.counter {
            board::Counter::Address(_) => Source::Address,
            board::Counter::Core(_) => Source::Core,
            board::Counter::Csr(_) => Source::Csr,
            board::Counter::Function(_) => Source::Function,
        };
        let mut own_context = [&context.task, &context.interrupt].into_iter().flatten();
        let calls_out =
            source == Source::Function || own_context.any(|text| context::may_call(text));
        let task_word = match &context.task {
            Some(task) => context::word_variable(task, request.program)?,
            None => None,
        };
        let is_known = !calls_out
            && own_mask.is_none()
            && context.interrupt.is_none()
            && context.task.is_some() == task_word.is_some();
        let known = cpu.port();
        let habits = privilege::habits(request.program)?;
        let unprivileged =
            known.and_then(|port| privilege::choose((board, clock), &port, habits, calls_out));
        let masking_suffices = known.is_some_and(|port| port.masking_suffices)
            && unprivileged.is_none_or(|choice| choice == Unprivileged::Skip);
        let exclusion = match calls_out || own_mask.is_some() || context.nmi || !masking_suffices {
            true => Exclusion::Flag,
            false => Exclusion::Mask,
        };
        let core_counter = match clock.counter {
            board::Counter::Core(wanted) => {
                known.and_then(|port| port.core_counter).min(Some(wanted))
            }
            _ => None,
        };
        let is_tuned = match known.and_then(|port| port.tuned_for) {
            Some(TunedClock::WordInMemory) => {
                source == Source::Address && clock.width == 32
                    || core_counter == Some(CoreCounter::Cycles)
            }
            Some(TunedClock::WideCsr) => source == Source::Csr && clock.width > 32,
            None => false,
        };
        // Where masking never suffices, the assembly sets the flag.
        let sets_flag = known.is_some_and(|port| !port.masking_suffices);
        let is_plain =
            (exclusion == Exclusion::Mask || sets_flag) && unprivileged.is_none() && is_known;
        let writing = Writing {
            exclusion,
            unprivileged,
            fast_path: match is_tuned && is_plain {
                true => FastPath::ByHand,
                false => FastPath::OneRing,
            },
            calls_out,
            switches: can_switch(request),
        };
        let counts_down = clock.direction == Direction::Down;
        // Beside a wide counter a short head takes one more check, which only the fastest shims feel.
        let is_fastest =
            writing.fast_path == FastPath::ByHand && request.wants_speed(!request.has_patches);
        let head = match request.tags_frames || clock.width > 32 && is_fastest {
            true => Head::LONG,
            false => Head::fitting(request.probes),
        };
        let counter = Counter::in_head(head, clock.width.into(), counts_down, Some(rate));
        let is_wide = clock.width > 32 || clock.counter.is_of_own_port();
        Ok(
            request.port_on_board(writing, many_cpus, counter, |writing| {
                port::Details::Bare(Details {
                    writing,
                    knows_cpu: known.is_some(),
                    own_mask,
                    clock: source,
                    rate,
                    core_counter,
                    is_ticked: request.program.references("__tld_tick"),
                    task_word,
                    is_known,
                    nests_traps: habits.nests_traps
                        && (request.target.kernel.as_ref())
                            .is_none_or(|kernel| kernel.description.nests_traps),
                    function_bits: if is_wide { 64 } else { 32 },
                })
            }),
        )
    }

    fn default_mode(&self, has_trigger: bool) -> Mode {
        if has_trigger {
            Mode::Stop
        } else {
            Mode::Overwrite
        }
    }

    fn ring_sizes(&self, _: Mode) -> RingSizes {
        RingSizes {
            default: 16 << 10,
            largest_block: 2048,
        }
    }

    fn ring_count(&self, cpus: Option<u32>, _: &Program) -> u32 {
        cpus.unwrap_or(1)
    }

    fn overwrites(&self, mode: Mode) -> bool {
        mode == Mode::Overwrite
    }

    fn table_rows(&self) -> u32 {
        64
    }

    fn scheduler(&self) -> Scheduler {
        Scheduler::Firmwares
    }
}

/// A generator that is written in C needs no board, and asks nothing of the port.
fn without_recorder(request: &Request<'_>) -> Port {
    Port {
        system: request.target.system,
        inlines: true,
        many_cpus: false,
        counter: Counter::new(64, false, None),
        details: port::Details::None,
    }
}

fn can_switch(
    Request {
        options, program, ..
    }: &Request<'_>,
) -> bool {
    !(options.triggers.is_empty() && options.stop_triggers.is_empty())
        || options.gen_triggers.is_some()
        || options.script.is_some()
        || program.references_any("__tld_")
}

fn own_mask(clock: &Clock, program: &Program) -> Option<&'static str> {
    let has = |name: String| program.defines(&name) || program.offers(&name);
    let has_pair = |start: &&str| has(format!("{start}mask")) && has(format!("{start}unmask"));
    match clock.counter.is_of_own_port() {
        true => Some(OWN_MASKS[0]),
        false => OWN_MASKS.into_iter().find(has_pair),
    }
}

fn unfit(board: &Board, what: &str) -> Error {
    Error::new(format!("the board `{}` {what}", board.name))
}

fn check(
    board: &Board,
    clock: &Clock,
    cpu: &Cpu,
    masks_itself: bool,
    many_cpus: bool,
) -> Result<()> {
    let port = cpu.port();
    if port.is_none() && !masks_itself {
        let what = "has a CPU on which tld does not know how to mask interrupts";
        return Err(
            unfit(board, what).help("define tld_port_mask and tld_port_unmask in the firmware")
        );
    }
    if matches!(clock.counter, board::Counter::Csr(_)) && !port.is_some_and(|port| port.has_csrs) {
        let what = "reads its clock from a CSR, but the program is for another CPU";
        return Err(unfit(board, what).help("name the right board with --board"));
    }
    if matches!(clock.counter, board::Counter::Core(_))
        && port.is_none_or(|port| port.core_counter.is_none())
    {
        let what = "takes its clock from the core, but tld knows of none on this program's CPU";
        return Err(unfit(board, what).help("name the right board with --board"));
    }
    let mut addresses: Vec<_> = clock.setup.iter().map(|write| write.address).collect();
    if let board::Counter::Address(address) = clock.counter {
        addresses.push(address);
    }
    if let Some(address) = addresses.iter().find(|&&at| at >> 32 != 0 && !cpu.is_64) {
        let what = format!("has a register at {address:#x}, beyond this 32-bit CPU's reach");
        return Err(unfit(board, &what).help("check the addresses in its [clock] table"));
    }
    if many_cpus && board.context.cpu.is_none() && !port.is_some_and(|port| port.knows_own_number) {
        let help = "give it `cpu` in its [context] table, or leave --cpus out";
        return Err(unfit(board, "does not say which CPU is running").help(help));
    }
    Ok(())
}
