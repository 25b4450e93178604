//! Where a value lies at one moment of a call.

/// A value's bytes, in the order of memory. One that is not known has no pieces.
pub type Value = Vec<Piece>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Piece {
    pub source: Source,
    pub bytes: u32,
}

/// Registers have their DWARF numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// The register's low bytes.
    Register(u16),
    /// One byte, of which the register has only the lowest bit.
    Bit(u16),
    /// At a return, the memory to which this register pointed at the entry.
    BehindEntry(u16),
    /// Memory at an offset from a register, which is the stack pointer for an argument on the stack.
    Memory { base: u16, offset: i32 },
    /// Memory at `then` from where the pointer points that lies at `offset` from a register.
    Indirect { base: u16, offset: i32, then: i32 },
    /// The number's low bytes. It is never an address, as those change in the traced link.
    Constant(u64),
    /// Padding, which is recorded as zeros.
    Padding,
}

/// A value of `size` bytes that fills registers of `width` bytes in turn, if they are enough.
pub fn in_registers(size: u32, width: u32, registers: impl IntoIterator<Item = u16>) -> Value {
    let starts = (0..size).step_by(width as usize);
    let pieces = starts.zip(registers).map(|(start, register)| Piece {
        source: Source::Register(register),
        bytes: width.min(size - start),
    });
    let value: Value = pieces.collect();
    match value.len() as u32 == size.div_ceil(width) {
        true => value,
        false => Value::new(),
    }
}
