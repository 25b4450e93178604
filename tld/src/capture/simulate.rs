//! Running firmware under QEMU until it ends, and taking its rings.
//!
//! Firmware can end QEMU in an instant: by semihosting, a test device or a lock-up. So the rings are
//! either in memory that QEMU shares with us, or are copied at a breakpoint on each way out.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::thread;
use std::time::Instant;

use object::{Architecture, Object};

use super::console::{self, Keyboard};
use super::cpu::{Cpu, Registers};
use super::file::TraceFile;
use super::gdb::{self, Gdb, Stop};
use super::log::Log;
use super::qemu::{Invocation, Qemu};
use super::rings::{Layout, Snapshot};
use super::{Ending, Image, Output, Request, interrupt};
use crate::error::{Error, Result};
use crate::target::board::Board;

/// After a fault or `_exit`, a CPU whose registers stay the same for this many polls has halted.
const POLLS_UNTIL_HALTED: u32 = 2;
/// One that goes on, to blink a light perhaps, gets this many.
const POLLS_UNTIL_ABANDONED: u32 = 30;

pub fn run(
    image: &Image,
    board: &Board,
    request: &Request,
    output: Option<Output>,
) -> Result<Ending> {
    let Some(simulator) = &board.simulator else {
        return Err(
            Error::new(format!("the board `{}` has no simulator", board.name)).help(
                "run the firmware on the board and use `tld dump`, or add a `[simulator]` table",
            ),
        );
    };
    let until = request
        .until
        .as_ref()
        .map(|symbol| image.require_code(symbol))
        .transpose()?;
    let layout = output.as_ref().map(|_| Layout::of(image)).transpose()?;
    let mut log = output
        .map(|output| TraceFile::start(output, image, Some(0)))
        .transpose()?
        .map(Log::new);
    let cpus = image.schema().map_or(1, |schema| schema.rings.cpus);

    let mut invocation = Invocation::new(simulator, &request.arguments, &image.path, cpus);
    let shared = |layout: &&Layout| invocation.ram.is_some_and(|ram| layout.lies_in(ram));
    let to_copy = layout.as_ref().filter(|layout| !shared(layout));
    let semihosting = invocation.has_semihosting();
    // A RISC-V test device gives QEMU its exit code, which staying would lose.
    if to_copy.is_some()
        || !matches!(
            image.elf().architecture(),
            Architecture::Riscv32 | Architecture::Riscv64
        )
    {
        invocation.add(["-no-shutdown"]);
    }
    interrupt::catch();
    let (mut qemu, socket) = invocation.start()?;
    let (input, printed) = qemu.console();
    let (_keyboard, awake) = Keyboard::connect(input);

    let (ending, copy) = thread::scope(|scope| {
        let console = scope.spawn(|| console::show(printed, awake, log.as_mut()));
        let outcome = match Session::start(socket, image, request, to_copy) {
            Ok(session) => session.run(&mut qemu, until.unwrap_or_default(), semihosting),
            Err(_) => Err(Error::new(format!(
                "`{}` did not start the firmware",
                simulator.command[0]
            ))
            .help("see what it said above, and check the simulator's options")),
        };
        qemu.kill();
        console
            .join()
            .expect("the console does not panic")
            .and(outcome)
    })?;

    if let (Some(layout), Some(log)) = (&layout, log) {
        let snapshot = match to_copy {
            None => layout.read(|address, into| qemu.read(address, into)).map_err(lost_contact)?,
            Some(_) => copy.ok_or_else(|| {
                Error::new("QEMU ended before the trace could be taken")
                    .note(ending.to_string())
                    .help("stop the run earlier with `--until`, or give the board's simulator its `ram`")
            })?,
        };
        let mut assembler = log.finish();
        snapshot.save(&mut assembler)?;
        assembler.finish(&ending.note())?;
    }
    Ok(ending)
}

fn lost_contact(reason: io::Error) -> Error {
    Error::new(format!("lost contact with QEMU: {reason}"))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Breakpoint {
    Until,
    /// The C library's `_exit`.
    Exit,
    /// RTEMS's `_Terminate`.
    Terminate,
    HardFault,
    Semihosting,
}

struct Session<'a> {
    stub: Gdb<UnixStream>,
    cpu: Cpu,
    threads: Vec<String>,
    image: &'a Image,
    request: &'a Request,
    breakpoints: BTreeMap<u64, Breakpoint>,
    /// The rings, if QEMU would take them with it.
    to_copy: Option<&'a Layout<'a>>,
    copy: Option<Snapshot<'a>>,
    /// How the firmware has said that it will end.
    announced: Option<Ending>,
    /// The last hard fault, as it looked on entry.
    hard_fault: Option<String>,
    /// A CPU that may have halted: its registers, and for how many polls it has been the same and
    /// suspect.
    suspect: Option<(Registers, u32, u32)>,
}

impl<'a> Session<'a> {
    fn start(
        socket: UnixStream,
        image: &'a Image,
        request: &'a Request,
        to_copy: Option<&'a Layout<'a>>,
    ) -> io::Result<Self> {
        let mut stub = Gdb::connect(socket)?;
        let cpu = Cpu::of(image, &mut stub)?;
        let (mut threads, mut answer) = (Vec::new(), stub.request("qfThreadInfo")?);
        while let Some(list) = answer.strip_prefix('m') {
            threads.extend(list.split(',').map(str::to_owned));
            answer = stub.request("qsThreadInfo")?;
        }
        Ok(Self {
            stub,
            cpu,
            threads,
            image,
            request,
            breakpoints: BTreeMap::new(),
            to_copy,
            copy: None,
            announced: None,
            hard_fault: None,
            suspect: None,
        })
    }

    fn run(
        mut self,
        qemu: &mut Qemu,
        until: Vec<u64>,
        semihosting: bool,
    ) -> Result<(Ending, Option<Snapshot<'a>>)> {
        self.set_breakpoints(until, semihosting)
            .map_err(lost_contact)?;
        let ending = match self.supervise() {
            Ok(Some(ending)) => {
                self.copy_rings().map_err(lost_contact)?;
                ending
            }
            Err(reason)
                if matches!(
                    reason.kind(),
                    io::ErrorKind::TimedOut | io::ErrorKind::Other
                ) =>
            {
                return Err(lost_contact(reason));
            }
            Ok(None) | Err(_) => self.ending_of(qemu)?,
        };
        Ok((ending, self.copy))
    }

    fn set_breakpoints(&mut self, until: Vec<u64>, semihosting: bool) -> io::Result<()> {
        let mut set = |addresses: Vec<u64>, breakpoint| {
            self.breakpoints
                .extend(addresses.into_iter().map(|address| (address, breakpoint)));
        };
        if self.cpu != Cpu::Other {
            if self.to_copy.is_some() && semihosting {
                set(
                    self.cpu.semihosting_calls(self.image),
                    Breakpoint::Semihosting,
                );
            }
            set(
                self.cpu
                    .hard_fault_handler(&mut self.stub)
                    .into_iter()
                    .collect(),
                Breakpoint::HardFault,
            );
            match self.image.code("_Terminate") {
                addresses if addresses.is_empty() => {
                    set(self.image.code("_exit"), Breakpoint::Exit)
                }
                addresses => set(addresses, Breakpoint::Terminate),
            }
        }
        set(until, Breakpoint::Until);
        self.breakpoints
            .keys()
            .try_for_each(|address| self.stub.order(&format!("Z0,{address:x},2")))
    }

    /// Gives `None` if QEMU has ended. Otherwise it leaves the machine halted.
    fn supervise(&mut self) -> io::Result<Option<Ending>> {
        let start = Instant::now();
        // The breakpoint that is out of the way for one step.
        let mut lifted: Option<u64> = None;
        self.stub.send("c")?;
        loop {
            let stop = match self.stub.wait(gdb::POLL)? {
                Some(stop) => stop,
                None => self.stub.halt()?,
            };
            let Stop::Signal { signal, thread } = stop else {
                return Ok(None);
            };
            let thread = thread.unwrap_or_else(|| "1".into());
            let stepped = lifted.take();
            if let Some(address) = stepped {
                self.stub.order(&format!("Z0,{address:x},2"))?;
            }
            let ending = match signal {
                Stop::INTERRUPT => self.look_for_halt()?,
                Stop::BREAKPOINT => {
                    let registers = self.cpu.registers(&mut self.stub, &thread)?;
                    lifted = registers
                        .pc()
                        .filter(|pc| self.breakpoints.contains_key(pc));
                    match (lifted, stepped) {
                        // A breakpoint on a loop of one instruction has no more to tell.
                        (Some(pc), Some(before)) if pc == before => {
                            self.stub.order(&format!("z0,{pc:x},2"))?;
                            lifted = None;
                            None
                        }
                        (Some(pc), _) => self.at_breakpoint(self.breakpoints[&pc], &registers)?,
                        // Without its registers, a CPU has only the breakpoints of `--until`.
                        (None, None) => self.at_breakpoint(Breakpoint::Until, &registers)?,
                        (None, Some(_)) => None,
                    }
                }
                _ => Some(self.at_shutdown()?),
            };
            let expired = self
                .request
                .timeout
                .filter(|&limit| start.elapsed() >= limit);
            let ending = ending.or(interrupt::caught().map(Ending::Interrupted));
            if let Some(ending) = ending.or(expired.map(Ending::TimedOut)) {
                return Ok(Some(ending));
            }
            match lifted {
                Some(address) => {
                    self.stub.order(&format!("z0,{address:x},2"))?;
                    self.stub.send(&format!("vCont;s:{thread}"))?;
                }
                None => self.stub.send("c")?,
            }
        }
    }

    fn at_breakpoint(
        &mut self,
        breakpoint: Breakpoint,
        registers: &Registers,
    ) -> io::Result<Option<Ending>> {
        const SEMIHOSTING_EXITS: [u64; 2] = [0x18, 0x20];
        let (first, second) = (registers.argument(0), registers.argument(1));
        match breakpoint {
            Breakpoint::Until => return Ok(self.request.until.clone().map(Ending::Reached)),
            Breakpoint::Exit => _ = self.announced.get_or_insert(Ending::Exited(first as u8)),
            Breakpoint::Terminate => _ = self.announced.get_or_insert(rtems_ending(first, second)),
            Breakpoint::Semihosting if SEMIHOSTING_EXITS.contains(&first) => {}
            Breakpoint::Semihosting => return Ok(None),
            // Other exceptions may share the handler.
            Breakpoint::HardFault => match registers.fault(&mut self.stub, self.image)? {
                None => return Ok(None),
                fault => self.hard_fault = fault,
            },
        }
        self.copy_rings().map(|()| None)
    }

    fn at_shutdown(&mut self) -> io::Result<Ending> {
        Ok(match self.announced.take() {
            Some(ending) => ending,
            None => self
                .find_fault()?
                .map_or(Ending::Exited(0), |(ending, _)| ending),
        })
    }

    /// A fault handler or `_exit` often ends in a loop, where the run would last for ever.
    fn look_for_halt(&mut self) -> io::Result<Option<Ending>> {
        let found = match self.announced.clone() {
            Some(ending) => Some((ending, self.cpu.registers(&mut self.stub, "1")?)),
            None => self.find_fault()?,
        };
        let before = self.suspect.take();
        let Some((ending, registers)) = found else {
            return Ok(None);
        };
        let (same, suspect) = match before {
            Some((earlier, same, suspect)) if earlier == registers => (same + 1, suspect + 1),
            Some((_, _, suspect)) => (0, suspect + 1),
            None => (0, 0),
        };
        self.suspect = Some((registers, same, suspect));
        Ok((same >= POLLS_UNTIL_HALTED || suspect >= POLLS_UNTIL_ABANDONED).then_some(ending))
    }

    fn find_fault(&mut self) -> io::Result<Option<(Ending, Registers)>> {
        for thread in &self.threads {
            let registers = self.cpu.registers(&mut self.stub, thread)?;
            if let Some(fault) = registers.fault(&mut self.stub, self.image)? {
                let fault = self.hard_fault.clone().unwrap_or(fault);
                return Ok(Some((Ending::Faulted(fault), registers)));
            }
        }
        Ok(None)
    }

    fn copy_rings(&mut self) -> io::Result<()> {
        if let Some(layout) = self.to_copy {
            self.copy = Some(layout.read(|address, into| self.stub.read(address, into))?);
        }
        Ok(())
    }

    fn ending_of(&mut self, qemu: &mut Qemu) -> Result<Ending> {
        let (status, fatal) = qemu.wait().map_err(lost_contact)?;
        Ok(match (status.code(), fatal) {
            (Some(0), _) => self.announced.take().unwrap_or(Ending::Exited(0)),
            (Some(code), _) => Ending::Exited(code as u8),
            (None, Some(fatal)) => Ending::Faulted(match &self.hard_fault {
                Some(fault) => format!("{fault}, where the trace ends; then {fatal}"),
                None => fatal,
            }),
            (None, None) => Ending::Killed(status.signal().unwrap_or_default()),
        })
    }
}

/// RTEMS ends with a source and a code, of which `exit` is only one kind.
fn rtems_ending(source: u64, code: u64) -> Ending {
    match source {
        5 => Ending::Exited(code as u8),
        9 => Ending::Faulted("RTEMS took an exception".into()),
        _ => Ending::Faulted(format!(
            "RTEMS fatal error, source {source}, code {code:#x}"
        )),
    }
}
