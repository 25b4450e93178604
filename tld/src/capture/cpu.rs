//! What tld knows of each simulated CPU: its registers, and how a fault looks.

use std::io;
use std::os::unix::net::UnixStream;

use object::{Architecture, Object};

use super::Image;
use super::gdb::Gdb;
use super::image::number;

type Stub = Gdb<UnixStream>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cpu {
    CortexM,
    /// The A and R profiles, whose faults are not looked for.
    Arm,
    /// `bytes` is the size of a register, and `csrs` the stub's number for CSR 0.
    Riscv {
        bytes: usize,
        csrs: Option<usize>,
    },
    Sparc,
    /// It can be run and stopped, and no more.
    Other,
}

/// The general registers of a halted CPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Registers {
    cpu: Cpu,
    values: Vec<u64>,
}

const MSTATUS: usize = 0x300;
const MEPC: usize = 0x341;
const MCAUSE: usize = 0x342;

impl Cpu {
    pub fn of(image: &Image, stub: &mut Stub) -> io::Result<Self> {
        let elf = image.elf();
        Ok(match elf.architecture() {
            Architecture::Arm if stub.description("target.xml")?.contains("m-profile") => {
                Self::CortexM
            }
            Architecture::Arm => Self::Arm,
            Architecture::Riscv32 | Architecture::Riscv64 => {
                stub.description("target.xml")?;
                let description = stub.description("riscv-csr.xml")?;
                let csrs = register_number(&description, "mstatus")
                    .and_then(|number| number.checked_sub(MSTATUS));
                Self::Riscv {
                    bytes: if elf.is_64() { 8 } else { 4 },
                    csrs,
                }
            }
            Architecture::Sparc | Architecture::Sparc32Plus => Self::Sparc,
            _ => Self::Other,
        })
    }

    /// Reads the registers of `thread`, which is what the stub calls a CPU.
    pub fn registers(self, stub: &mut Stub, thread: &str) -> io::Result<Registers> {
        stub.order(&format!("Hg{thread}"))?;
        let size = if let Self::Riscv { bytes, .. } = self {
            bytes
        } else {
            4
        };
        let bytes = stub.fetch("g")?;
        let values = bytes
            .chunks(size)
            .map(|bytes| number(bytes, self == Self::Sparc));
        Ok(Registers {
            cpu: self,
            values: values.collect(),
        })
    }

    /// Where a Cortex-M that has just been reset would go at a hard fault.
    pub fn hard_fault_handler(self, stub: &mut Stub) -> Option<u64> {
        const VECTOR_TABLE: u64 = 0xE000_ED08;
        if self != Self::CortexM {
            return None;
        }
        let table = read_word(stub, VECTOR_TABLE).unwrap_or(0);
        Some(read_word(stub, table + 3 * 4)? & !1)
    }

    /// Every place that looks like a semihosting call. A wrong guess is a breakpoint never reached.
    pub fn semihosting_calls(self, image: &Image) -> Vec<u64> {
        let (instructions, offset): (&[u8], usize) = match self {
            Self::CortexM => (&[0xAB, 0xBE], 0),
            Self::Riscv { .. } => (&[0x13, 0x10, 0xF0, 0x01, 0x73, 0x00, 0x10, 0x00], 4),
            Self::Arm | Self::Sparc | Self::Other => return Vec::new(),
        };
        let mut calls = Vec::new();
        for (address, code) in image.executable() {
            let places = (0..code.len())
                .step_by(2)
                .filter(|&at| code[at..].starts_with(instructions));
            calls.extend(places.map(|at| address.wrapping_add((at + offset) as u64)));
        }
        calls
    }
}

impl Registers {
    pub fn pc(&self) -> Option<u64> {
        match self.cpu {
            Cpu::CortexM | Cpu::Arm => Some(self.get(15)),
            Cpu::Riscv { .. } => Some(self.get(32)),
            Cpu::Sparc => Some(self.get(68)),
            Cpu::Other => None,
        }
    }

    /// An argument, at the first instruction of a function.
    pub fn argument(&self, index: usize) -> u64 {
        self.get(
            index
                + match self.cpu {
                    Cpu::Riscv { .. } => 10,
                    Cpu::Sparc => 8,
                    Cpu::CortexM | Cpu::Arm | Cpu::Other => 0,
                },
        )
    }

    /// Which fault the CPU is handling, and where that came from. It must be the last one read.
    pub fn fault(&self, stub: &mut Stub, image: &Image) -> io::Result<Option<String>> {
        let fault = match self.cpu {
            Cpu::CortexM => self.cortex_m_fault(stub),
            Cpu::Riscv {
                csrs: Some(csrs), ..
            } => riscv_fault(stub, csrs)?,
            Cpu::Sparc => self.sparc_fault(),
            _ => None,
        };
        Ok(fault.map(|(name, address)| match address {
            Some(address) => format!("{name} at {}", image.describe(address)),
            None => name.to_owned(),
        }))
    }

    fn get(&self, index: usize) -> u64 {
        self.values.get(index).copied().unwrap_or_default()
    }

    fn cortex_m_fault(&self, stub: &mut Stub) -> Option<Fault> {
        const RETURN_TO_MAIN_STACK: [u64; 4] = [0xFFFF_FFF1, 0xFFFF_FFF9, 0xFFFF_FFE1, 0xFFFF_FFE9];
        let name = match self.values.last()? & 0x1FF {
            3 => "hard fault",
            4 => "memory management fault",
            5 => "bus fault",
            6 => "usage fault",
            _ => return None,
        };
        // The CPU pushed the address. Only on entry is it sure to be where the stack pointer says.
        let on_entry = self.pc() == self.cpu.hard_fault_handler(stub)
            && RETURN_TO_MAIN_STACK.contains(&self.get(14));
        Some((
            name,
            on_entry
                .then(|| read_word(stub, self.get(13) + 6 * 4))
                .flatten(),
        ))
    }

    fn sparc_fault(&self) -> Option<Fault> {
        let (psr, tbr, trapped_pc) = (self.get(65), self.get(67), self.get(17));
        let name = match tbr >> 4 & 0xFF {
            0x01 | 0x21 => "instruction access fault",
            0x02 => "illegal instruction",
            0x03 => "privileged instruction",
            0x04 => "floating point while it is disabled",
            0x07 => "misaligned access",
            0x08 => "floating-point exception",
            0x09 | 0x29 | 0x2B => "data access fault",
            0x0A => "tag overflow",
            0x2A | 0x82 => "division by zero",
            0x85 => "software trap 5",
            _ => return None,
        };
        // A trap disables further ones.
        (psr & 0x20 == 0).then_some((name, Some(trapped_pc)))
    }
}

/// A name, and the address of the instruction if that is known.
type Fault = (&'static str, Option<u64>);

fn riscv_fault(stub: &mut Stub, csrs: usize) -> io::Result<Option<Fault>> {
    let mut read = |csr| {
        stub.fetch(&format!("p{:x}", csrs + csr))
            .map(|bytes| number(&bytes, false))
    };
    let name = match read(MCAUSE)? {
        1 => "instruction access fault",
        2 => "illegal instruction",
        3 => "breakpoint",
        4 | 6 => "misaligned access",
        5 => "load access fault",
        7 => "store access fault",
        _ => return Ok(None),
    };
    // A trap from machine mode sets MPP to 3 and clears MIE, and `mret` undoes that.
    let in_trap = read(MSTATUS)? & 0x1808 == 0x1800;
    Ok(in_trap.then_some((name, Some(read(MEPC)?).filter(|&address| address != 0))))
}

fn read_word(stub: &mut Stub, address: u64) -> Option<u64> {
    let mut bytes = [0; 4];
    stub.read(address, &mut bytes)
        .ok()
        .map(|()| number(&bytes, false))
}

fn register_number(description: &str, name: &str) -> Option<usize> {
    let (_, rest) = description.split_once(&format!("name=\"{name}\""))?;
    let (_, rest) = rest.split('>').next()?.split_once("regnum=\"")?;
    rest.split('"').next()?.parse().ok()
}
