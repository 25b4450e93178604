//! Following firmware through QEMU's GDB stub, until it ends in one way or another.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use super::gdb::{self, Gdb, Stop};
use super::halted::Inspector;
use super::memory_at_exit::MemoryAtExit;
use super::qemu::Qemu;
use super::rings::{Layout, Snapshot};
use super::standstill::{Elsewhere, ExitCall, Standstill};
use super::{Ending, Image, Request, interrupt};
use crate::arch::Registers;
use crate::error::{Error, Result};

/// How much of each section of variables is compared from one poll to the next.
const COMPARED_BYTES: u64 = 256 << 10;

/// What is done ten times a second, with the machine halted.
type AtPoll<'a> = &'a mut dyn FnMut(&mut Gdb<UnixStream>) -> io::Result<()>;

pub fn lost_contact(reason: io::Error) -> Error {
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

pub struct Session<'a> {
    stub: Gdb<UnixStream>,
    cpu: Inspector<'a>,
    threads: Vec<String>,
    image: &'a Image,
    request: &'a Request,
    breakpoints: BTreeMap<u64, Breakpoint>,
    /// The rings, if they are in memory that is gone once QEMU has ended.
    to_copy: Option<&'a Layout<'a>>,
    copy: Option<Snapshot<'a>>,
    /// How RTEMS has said that it will end.
    announced: Option<Ending>,
    /// The latest call of `_exit`.
    exit_call: Option<ExitCall>,
    /// The last hard fault, as it looked on entry.
    hard_fault: Option<String>,
    /// In a fault handler, or after RTEMS's announcement.
    standstill: Standstill<Registers>,
    /// How many bytes of text the console has shown.
    printed: &'a AtomicU64,
}

impl<'a> Session<'a> {
    pub fn start(
        socket: UnixStream,
        image: &'a Image,
        request: &'a Request,
        to_copy: Option<&'a Layout<'a>>,
        printed: &'a AtomicU64,
    ) -> io::Result<Self> {
        let mut stub = Gdb::connect(socket)?;
        let cpu = Inspector::of_simulator(image);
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
            exit_call: None,
            hard_fault: None,
            standstill: Standstill::new(),
            printed,
        })
    }

    pub fn cpus(&self) -> usize {
        self.threads.len()
    }

    pub fn run(
        mut self,
        qemu: &mut Qemu,
        until: Vec<u64>,
        semihosting: bool,
        at_each_poll: AtPoll<'_>,
    ) -> Result<(Ending, Option<Snapshot<'a>>)> {
        qemu.watcher = self
            .to_copy
            .and_then(|layout| MemoryAtExit::watch(qemu.process(), &mut self.stub, layout));
        self.set_breakpoints(until, semihosting && qemu.watcher.is_none())
            .map_err(lost_contact)?;
        let ending = match self.supervise(at_each_poll) {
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
            Ok(None) | Err(_) => {
                let ending = self.ending_of(qemu)?;
                if let Some((layout, memory_at_exit)) =
                    self.to_copy.zip(qemu.memory_at_exit.as_ref())
                {
                    let copy = layout.read(|address, into| memory_at_exit.read(address, into));
                    self.copy = Some(copy.map_err(lost_contact)?);
                }
                ending
            }
        };
        Ok((ending, self.copy))
    }

    fn set_breakpoints(&mut self, until: Vec<u64>, semihosting: bool) -> io::Result<()> {
        let mut set = |addresses: Vec<u64>, breakpoint| {
            self.breakpoints
                .extend(addresses.into_iter().map(|address| (address, breakpoint)));
        };
        if self.cpu.knows_registers() {
            if self.to_copy.is_some() && semihosting {
                set(self.cpu.semihosting_calls(), Breakpoint::Semihosting);
            }
            set(
                self.cpu
                    .fault_handler(&mut self.stub)?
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
    fn supervise(&mut self, at_each_poll: AtPoll<'_>) -> io::Result<Option<Ending>> {
        let (start, mut polled) = (Instant::now(), Instant::now());
        // The breakpoint that has been removed, so that the CPU can step over it.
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
            let mut ending = match signal {
                Stop::INTERRUPT => None,
                Stop::BREAKPOINT => {
                    let registers = self.cpu.registers(&mut self.stub, &thread)?;
                    lifted = registers
                        .pc()
                        .filter(|pc| self.breakpoints.contains_key(pc));
                    match (lifted, stepped) {
                        // The instruction jumps to itself, so its breakpoint would be hit for ever.
                        (Some(pc), Some(before)) if pc == before => {
                            self.stub.order(&format!("z0,{pc:x},2"))?;
                            lifted = None;
                            None
                        }
                        (Some(pc), _) => self.at_breakpoint(pc, &thread, &registers)?,
                        // Where the program counter cannot be read, only `--until` has set any.
                        (None, None) => self.request.until.clone().map(Ending::Reached),
                        (None, Some(_)) => None,
                    }
                }
                _ => Some(self.at_shutdown()?),
            };
            // Any stop will do for a poll: with frequent breakpoints, the wait above never times out.
            if ending.is_none() && polled.elapsed() >= gdb::POLL {
                polled = Instant::now();
                at_each_poll(&mut self.stub)?;
                ending = self.look_for_halt()?;
            }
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
        pc: u64,
        thread: &str,
        registers: &Registers,
    ) -> io::Result<Option<Ending>> {
        const SEMIHOSTING_EXITS: [u64; 2] = [0x18, 0x20];
        let (first, second) = (registers.argument(0), registers.argument(1));
        match self.breakpoints[&pc] {
            Breakpoint::Until => return Ok(self.request.until.clone().map(Ending::Reached)),
            Breakpoint::Exit
                if self
                    .exit_call
                    .as_ref()
                    .is_some_and(|call| call.loops_to(registers)) =>
            {
                return Ok(None);
            }
            Breakpoint::Exit => {
                let function = self.image.function_at(pc);
                let mut call = ExitCall::new(thread, function, registers);
                call.is_by_fault_handler = self.cpu.fault(registers, &mut self.stub)?.is_some();
                self.exit_call = Some(call);
            }
            Breakpoint::Terminate => {
                let fault = || self.cpu.saved_fault(second, &mut self.stub);
                self.announced
                    .get_or_insert_with(|| rtems_ending(first, second, fault));
            }
            Breakpoint::Semihosting if SEMIHOSTING_EXITS.contains(&first) => {}
            Breakpoint::Semihosting => return Ok(None),
            // Other exceptions may share the handler.
            Breakpoint::HardFault => match self.cpu.fault(registers, &mut self.stub)? {
                None => return Ok(None),
                fault => self.hard_fault = fault,
            },
        }
        self.copy_rings().map(|()| None)
    }

    fn at_shutdown(&mut self) -> io::Result<Ending> {
        Ok(match self.take_announced() {
            Some(ending) => ending,
            None => self
                .find_fault()?
                .map_or(Ending::Exited(0), |(ending, _)| ending),
        })
    }

    /// The ending that the firmware was on its way to, when it ended the simulator.
    fn take_announced(&mut self) -> Option<Ending> {
        let exit_call = self.exit_call.take().filter(|call| !call.is_left);
        let exit = exit_call.map(|call| Ending::Exited(call.code));
        self.announced.take().or(exit)
    }

    fn look_for_halt(&mut self) -> io::Result<Option<Ending>> {
        if let Some(code) = self.look_for_exit()? {
            return Ok(Some(Ending::Exited(code)));
        }
        let found = match self.announced.clone() {
            Some(ending) => Some((ending, self.cpu.registers(&mut self.stub, "1")?)),
            None => self.find_fault()?,
        };
        let Some((ending, registers)) = found else {
            self.standstill = Standstill::new();
            return Ok(None);
        };
        self.standstill.observe(registers);
        Ok(self.standstill.has_stayed().then_some(ending))
    }

    /// The code of the last `_exit`, if that has ended the whole firmware.
    fn look_for_exit(&mut self) -> io::Result<Option<u8>> {
        let Some(call) = &mut self.exit_call else {
            return Ok(None);
        };
        let registers = self.cpu.registers(&mut self.stub, &call.thread)?;
        if !call.may_go_on_in(&registers) {
            return Ok(None);
        }
        let mut variables = Vec::new();
        for section in self.image.writable() {
            let mut bytes = vec![0; (section.end - section.start).min(COMPARED_BYTES) as usize];
            // The simulated machine may lack some of the image's memory.
            let _ = self.stub.read(section.start, &mut bytes);
            variables.extend(bytes);
        }
        let others = self.threads.iter().filter(|&thread| *thread != call.thread);
        let other_cpus = others.map(|thread| self.cpu.registers(&mut self.stub, thread));
        let elsewhere = Elsewhere {
            printed_bytes: self.printed.load(Ordering::Relaxed),
            other_cpus: other_cpus.collect::<io::Result<_>>()?,
        };
        let has_ended = call.has_ended(registers, variables, elsewhere);
        Ok(has_ended.then_some(call.code))
    }

    fn find_fault(&mut self) -> io::Result<Option<(Ending, Registers)>> {
        for thread in &self.threads {
            let registers = self.cpu.registers(&mut self.stub, thread)?;
            if let Some(fault) = self.cpu.fault(&registers, &mut self.stub)? {
                let fault = self.hard_fault.clone().unwrap_or(fault);
                let by_handler = self
                    .exit_call
                    .as_ref()
                    .filter(|call| call.is_by_fault_handler);
                let ending =
                    by_handler.map_or(Ending::Faulted(fault), |call| Ending::Exited(call.code));
                return Ok(Some((ending, registers)));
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
        let (status, told) = qemu.wait().map_err(lost_contact)?;
        Ok(match (status.code(), told) {
            (_, Some(killed @ Ending::Killed(_))) => killed,
            (Some(0), _) => self.take_announced().unwrap_or(Ending::Exited(0)),
            (Some(code), _) => Ending::Exited(code as u8),
            (None, Some(Ending::Faulted(fatal))) => Ending::Faulted(match &self.hard_fault {
                Some(fault) if qemu.memory_at_exit.is_some() => format!("{fault}; then {fatal}"),
                Some(fault) => format!("{fault}, where the trace ends; then {fatal}"),
                None => fatal,
            }),
            (None, _) => Ending::Killed(status.signal().unwrap_or_default()),
        })
    }
}

/// RTEMS ends with a source and a code, of which `exit` is only one kind.
fn rtems_ending(source: u64, code: u64, fault: impl FnOnce() -> Option<String>) -> Ending {
    match source {
        5 => Ending::Exited(code as u8),
        9 => Ending::Faulted(fault().unwrap_or("RTEMS took an exception".into())),
        _ => Ending::Faulted(format!(
            "RTEMS fatal error, source {source}, code {code:#x}"
        )),
    }
}
