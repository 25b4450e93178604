//! A halted CPU's registers and faults, through its GDB stub.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::ops::Range;

use quick_xml::events::Event;

use super::gdb::{self, Gdb};
use super::image::number;
use super::{Image, place, unwind};
use crate::arch::{Cpu, Fault, Halted, Registers};
use crate::program::{Layouts, Shape};

/// Bounds a stub whose files include each other.
const MAX_DESCRIPTIONS: usize = 64;

const SAVED_FRAME: &str = "CPU_Exception_frame";
const MAX_FRAME_BYTES: u64 = 4096;

pub struct Inspector<'a> {
    image: &'a Image,
    cpu: Cpu,
    /// Whether the CPU may be made to run an instruction of ours.
    is_simulated: bool,
    /// The stub's registers by name, once it has been asked.
    described: Option<HashMap<String, Register>>,
    /// The stub's name for the CPU whose registers were read last.
    thread: String,
}

struct Register {
    number: usize,
    /// Where it is in the answer to `g`.
    bytes: Range<usize>,
}

struct Target<'a, 'i, S> {
    stub: &'a mut Gdb<S>,
    inspector: &'a mut Inspector<'i>,
}

impl<'a> Inspector<'a> {
    pub fn of_simulator(image: &'a Image) -> Self {
        Self {
            is_simulated: true,
            ..Self::of_board(image)
        }
    }

    pub fn of_board(image: &'a Image) -> Self {
        Self {
            image,
            cpu: image.cpu(),
            is_simulated: false,
            described: None,
            thread: String::new(),
        }
    }

    /// If not, the CPU can be run and stopped, and no more.
    pub fn knows_registers(&self) -> bool {
        self.cpu.debugging().stub.is_some()
    }

    /// Reads the registers of `thread`, which is what the stub calls a CPU.
    pub fn registers<S: Read + Write>(
        &mut self,
        stub: &mut Gdb<S>,
        thread: &str,
    ) -> io::Result<Registers> {
        stub.order(&format!("Hg{thread}"))?;
        thread.clone_into(&mut self.thread);
        let bytes = stub.fetch("g")?;
        let values = bytes.chunks(self.cpu.pointer_size() as usize);
        Ok(Registers {
            layout: self.cpu.debugging().stub,
            values: values
                .map(|bytes| number(bytes, self.cpu.big_endian))
                .collect(),
        })
    }

    pub fn fault_handler<S: Read + Write>(&mut self, stub: &mut Gdb<S>) -> io::Result<Option<u64>> {
        let inspector = self;
        (inspector.cpu.clone()).fault_handler(&mut Target { stub, inspector })
    }

    /// Which fault a CPU is handling, and where that came from. Its `registers` were read last.
    pub fn fault<S: Read + Write>(
        &mut self,
        registers: &Registers,
        stub: &mut Gdb<S>,
    ) -> io::Result<Option<String>> {
        let (image, inspector) = (self.image, self);
        let fault = (inspector.cpu.clone()).fault(registers, &mut Target { stub, inspector })?;
        Ok(fault.map(|fault| describe(image, fault)))
    }

    /// The same for the frame that RTEMS has saved at `address`, if DWARF has its members.
    pub fn saved_fault<S: Read + Write>(&self, address: u64, stub: &mut Gdb<S>) -> Option<String> {
        let layouts = Layouts::of(&self.image.elf(), &[SAVED_FRAME].into(), &[]);
        let layout = layouts.structs.get(SAVED_FRAME)?;
        let mut frame = vec![0; layout.bytes.min(MAX_FRAME_BYTES) as usize];
        stub.read(address, &mut frame).ok()?;
        let fault = self.cpu.saved_fault(&|name| {
            let (offset, size) = match layout.members.get(name)? {
                (offset, Shape::Integer { bytes, .. }) => (*offset, *bytes as usize),
                (offset, Shape::Pointer(_)) => (*offset, self.cpu.pointer_size() as usize),
                _ => return None,
            };
            let bytes = frame.get(offset as usize..)?.get(..size)?;
            Some(number(bytes, self.cpu.big_endian))
        });
        Some(describe(self.image, fault?))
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
}

fn describe(image: &Image, fault: Fault) -> String {
    let at = fault.address.map(|address| place::describe(image, address));
    let at = at.map(|place| format!(" at {place}")).unwrap_or_default();
    let cause = fault.cause.map(|cause| format!(": {cause}"));
    format!("{}{at}{}", fault.name, cause.unwrap_or_default())
}

impl<S: Read + Write> Halted for Target<'_, '_, S> {
    fn register(&mut self, name: &str) -> io::Result<Option<u64>> {
        let described = match &mut self.inspector.described {
            Some(known) => known,
            unknown => unknown.insert(described_registers(self.stub)?),
        };
        let Some(register) = described.get(name) else {
            return Ok(None);
        };
        let big_endian = self.inspector.cpu.big_endian;
        Ok(match self.stub.fetch(&format!("p{:x}", register.number)) {
            Ok(bytes) if !bytes.is_empty() => Some(number(&bytes, big_endian)),
            // pyOCD gives its registers only all at once.
            _ => (self.stub.fetch("g")?.get(register.bytes.clone()))
                .map(|bytes| number(bytes, big_endian)),
        })
    }

    fn result_of(&mut self, instruction: &[u8]) -> io::Result<Option<u64>> {
        let (stub, inspector) = (&mut *self.stub, &mut *self.inspector);
        let thread = inspector.thread.clone();
        let pc = inspector.registers(stub, &thread)?.pc();
        let Some(pc) = pc.filter(|_| inspector.is_simulated) else {
            return Ok(None);
        };
        let (registers, mut code) = (stub.request("g")?, instruction.to_vec());
        stub.read(pc, &mut code)?;
        stub.write(pc, instruction)?;
        stub.send(&format!("vCont;s:{thread}"))?;
        while stub.wait(gdb::POLL)?.is_none() {}
        let result = inspector.registers(stub, &thread)?.get(0);
        stub.write(pc, &code)?;
        stub.order(&format!("G{registers}"))?;
        Ok(Some(result))
    }

    fn word(&mut self, address: u64) -> Option<u64> {
        let mut bytes = [0; 4];
        self.stub.read(address, &mut bytes).ok()?;
        Some(number(&bytes, self.inspector.cpu.big_endian))
    }

    fn unwind(&mut self, address: u64, registers: &mut [u64]) -> Option<u64> {
        unwind::step(self.inspector.image, address, registers, |at| self.word(at))
    }
}

/// From the stub's XML files. A register with no number of its own has the one after the last.
fn described_registers<S: Read + Write>(
    stub: &mut Gdb<S>,
) -> io::Result<HashMap<String, Register>> {
    let (mut files, mut registers) = (vec!["target.xml".to_owned()], HashMap::new());
    let (mut next, mut offset) = (0, 0);
    for index in 0..MAX_DESCRIPTIONS {
        let Some(file) = files.get(index) else { break };
        let text = stub.description(file)?;
        let mut reader = quick_xml::Reader::from_str(&text);
        while let Ok(event) = reader.read_event() {
            let element = match event {
                Event::Start(element) | Event::Empty(element) => element,
                Event::Eof => break,
                _ => continue,
            };
            let attribute = |name: &str| {
                let found = element.try_get_attribute(name).ok()??;
                Some(String::from_utf8_lossy(&found.value).into_owned())
            };
            files.extend(attribute("href"));
            if let (b"reg", Some(name)) = (element.name().as_ref(), attribute("name")) {
                let count = |name| Some(usize::from(attribute(name)?.parse::<u16>().ok()?));
                let number = count("regnum").unwrap_or(next);
                let bytes = offset..offset + count("bitsize").unwrap_or(0).min(64) / 8;
                (next, offset) = (number + 1, offset + count("bitsize").unwrap_or(0) / 8);
                registers.insert(name.to_lowercase(), Register { number, bytes });
            }
        }
    }
    Ok(registers)
}
