//! What a debugger needs to know of a CPU: its registers, and how a fault looks.

use std::io;

/// How a CPU is followed through a GDB stub, or as a process.
pub trait Faults {
    fn debugging(&self) -> Debugging;
    /// Where a CPU that has just been reset would go at any fault, if there is one such place.
    fn fault_handler(&self, target: &mut dyn Halted) -> io::Result<Option<u64>>;
    /// The fault that it is handling.
    fn fault(&self, registers: &Registers, target: &mut dyn Halted) -> io::Result<Option<Fault>>;
    /// The one that RTEMS has saved in a `CPU_Exception_frame`.
    fn saved_fault(&self, frame: SavedFrame<'_>) -> Option<Fault>;
}

/// Gives a member by its name.
pub type SavedFrame<'a> = &'a dyn Fn(&str) -> Option<u64>;

#[derive(Clone, Copy, Debug)]
pub struct Debugging {
    /// Without this, it can be run and stopped, and no more.
    pub stub: Option<StubLayout>,
    /// The instructions of a semihosting call, and the offset of the one that traps.
    pub semihosting_call: Option<(&'static [u8], usize)>,
    /// Whether its simulators take an exit code through a device, and lose it if they stay on.
    pub exits_through_device: bool,
    /// A breakpoint in a process, if this machine can run the CPU's programs.
    pub process_trap: Option<ProcessTrap>,
}

/// Where registers are in a GDB stub's answer to `g`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StubLayout {
    pub pc: usize,
    pub stack_pointer: usize,
    pub first_argument: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct ProcessTrap {
    pub instruction: &'static [u8],
    /// How far past it the program counter then is.
    pub advance: u64,
}

/// A CPU that a debugger has stopped.
pub trait Halted {
    /// The register that the stub has under this name, in lower case.
    fn register(&mut self, name: &str) -> io::Result<Option<u64>>;
    /// What a simulated CPU leaves in its first register if it runs `instruction`. All is then
    /// put back as it was. `None` on a real one.
    fn result_of(&mut self, instruction: &[u8]) -> io::Result<Option<u64>>;
    fn word(&mut self, address: u64) -> Option<u64>;
    /// Turns the `registers` at `address`, by their DWARF numbers, into those that its function
    /// was called with. Gives the stack pointer of that time, if the image's tables have it.
    fn unwind(&mut self, address: u64, registers: &mut [u64]) -> Option<u64>;
}

/// The general registers of a halted CPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Registers {
    pub layout: Option<StubLayout>,
    pub values: Vec<u64>,
}

impl Registers {
    pub fn pc(&self) -> Option<u64> {
        self.layout.map(|layout| self.get(layout.pc))
    }

    pub fn stack_pointer(&self) -> u64 {
        self.get(self.layout.map_or(0, |layout| layout.stack_pointer))
    }

    /// An argument, at the first instruction of a function.
    pub fn argument(&self, index: usize) -> u64 {
        self.get(index + self.layout.map_or(0, |layout| layout.first_argument))
    }

    pub fn get(&self, index: usize) -> u64 {
        self.values.get(index).copied().unwrap_or_default()
    }
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub name: &'static str,
    /// What else the CPU reports of it.
    pub cause: Option<String>,
    /// The instruction that caused it, if that is known.
    pub address: Option<u64>,
}
