//! A simulated CPU's registers and faults, through its GDB stub.

use std::collections::HashMap;
use std::io;
use std::os::unix::net::UnixStream;

use super::Image;
use super::gdb::Gdb;
use super::image::number;
use crate::arch::{Cpu, Halted, Registers};

type Stub = Gdb<UnixStream>;

pub struct Inspector<'a> {
    image: &'a Image,
    cpu: Cpu,
    /// The stub's XML files, which are too long to fetch at every poll.
    descriptions: HashMap<String, String>,
}

struct Target<'a> {
    stub: &'a mut Stub,
    descriptions: &'a mut HashMap<String, String>,
    big_endian: bool,
}

impl<'a> Inspector<'a> {
    pub fn new(image: &'a Image) -> Self {
        Self {
            image,
            cpu: image.cpu(),
            descriptions: HashMap::new(),
        }
    }

    /// If not, the CPU can be run and stopped, and no more.
    pub fn knows_registers(&self) -> bool {
        self.cpu.debugging().stub.is_some()
    }

    /// Reads the registers of `thread`, which is what the stub calls a CPU.
    pub fn registers(&self, stub: &mut Stub, thread: &str) -> io::Result<Registers> {
        stub.order(&format!("Hg{thread}"))?;
        let bytes = stub.fetch("g")?;
        let values = bytes.chunks(self.cpu.pointer_size() as usize);
        Ok(Registers {
            layout: self.cpu.debugging().stub,
            values: values
                .map(|bytes| number(bytes, self.cpu.big_endian))
                .collect(),
        })
    }

    pub fn fault_handler(&mut self, stub: &mut Stub) -> io::Result<Option<u64>> {
        let (cpu, mut target) = self.through(stub);
        cpu.fault_handler(&mut target)
    }

    /// Which fault a CPU is handling, and where that came from. Its `registers` were read last.
    pub fn fault(&mut self, registers: &Registers, stub: &mut Stub) -> io::Result<Option<String>> {
        let (cpu, mut target) = self.through(stub);
        let fault = cpu.fault(registers, &mut target)?;
        Ok(fault.map(|fault| match fault.address {
            Some(address) => format!("{} at {}", fault.name, self.image.describe(address)),
            None => fault.name.to_owned(),
        }))
    }

    /// Every place that looks like a semihosting call. A wrong guess is a breakpoint never reached.
    pub fn semihosting_calls(&self) -> Vec<u64> {
        let Some((instructions, offset)) = self.cpu.debugging().semihosting_call else {
            return Vec::new();
        };
        let mut calls = Vec::new();
        for (address, code) in self.image.executable() {
            let places = (0..code.len())
                .step_by(2)
                .filter(|&at| code[at..].starts_with(instructions));
            calls.extend(places.map(|at| address.wrapping_add((at + offset) as u64)));
        }
        calls
    }

    fn through<'s>(&'s mut self, stub: &'s mut Stub) -> (&'s Cpu, Target<'s>) {
        let (descriptions, big_endian) = (&mut self.descriptions, self.cpu.big_endian);
        (
            &self.cpu,
            Target {
                stub,
                descriptions,
                big_endian,
            },
        )
    }
}

impl Halted for Target<'_> {
    fn description(&mut self, name: &str) -> io::Result<String> {
        if !self.descriptions.contains_key(name) {
            self.descriptions
                .insert(name.into(), self.stub.description(name)?);
        }
        Ok(self.descriptions[name].clone())
    }

    fn register(&mut self, index: usize) -> io::Result<u64> {
        Ok(number(
            &self.stub.fetch(&format!("p{index:x}"))?,
            self.big_endian,
        ))
    }

    fn word(&mut self, address: u64) -> Option<u64> {
        let mut bytes = [0; 4];
        self.stub.read(address, &mut bytes).ok()?;
        Some(number(&bytes, self.big_endian))
    }
}
