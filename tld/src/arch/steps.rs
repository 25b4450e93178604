//! What instructions do to registers and memory, in terms that every CPU shares. It is enough to
//! follow an argument through a prologue, and to see whether a caller uses a result.

/// A register by its DWARF number.
pub type Register = u16;

/// Holds a value between two steps of one instruction.
pub const SCRATCH: Register = Register::MAX;

/// Holds where an indirect jump or call leads.
pub const TARGET: Register = SCRATCH - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Register(Register),
    Number(i64),
}

impl From<Register> for Operand {
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

impl From<i64> for Operand {
    fn from(number: i64) -> Self {
        Self::Number(number)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Add,
    Subtract,
    And,
    Or,
    ShiftLeft,
    /// With zeros or with the sign.
    ShiftRight,
    /// Keeps as many low bytes as the right operand says, and leaves the others unknown.
    Keep,
    /// Reads both operands, and gives nothing that can be followed.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Compute {
        to: Register,
        operation: Operation,
        left: Operand,
        right: Operand,
    },
    Load {
        to: Register,
        bytes: u8,
        base: Operand,
        offset: i64,
    },
    Store {
        from: Operand,
        bytes: u8,
        base: Operand,
        offset: i64,
    },
    Call,
}

/// The steps of one instruction.
#[derive(Debug, Default)]
pub struct Steps(pub Vec<Step>, pub Conditions);

/// What is made of an instruction that has a condition of its own, or gives up a frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Conditions {
    #[default]
    EndTheRun,
    Hold,
    /// It may or may not run, which is enough to show what it reads.
    Either,
}

impl Steps {
    pub fn compute(
        &mut self,
        to: Register,
        operation: Operation,
        left: impl Into<Operand>,
        right: impl Into<Operand>,
    ) {
        self.0.push(Step::Compute {
            to,
            operation,
            left: left.into(),
            right: right.into(),
        });
    }

    pub fn add(&mut self, to: Register, from: impl Into<Operand>, amount: i64) {
        self.compute(to, Operation::Add, from, amount);
    }

    pub fn copy(&mut self, to: Register, from: impl Into<Operand>) {
        self.add(to, from, 0);
    }

    pub fn keep(&mut self, to: Register, from: impl Into<Operand>, bytes: u8) {
        self.compute(to, Operation::Keep, from, i64::from(bytes));
    }

    pub fn read(&mut self, register: Register) {
        self.compute(SCRATCH, Operation::Other, register, 0_i64);
    }

    pub fn forget(&mut self, register: Register) {
        self.compute(register, Operation::Other, 0_i64, 0_i64);
    }

    pub fn load(&mut self, to: Register, bytes: u8, base: impl Into<Operand>, offset: i64) {
        self.0.push(Step::Load {
            to,
            bytes,
            base: base.into(),
            offset,
        });
    }

    pub fn store(
        &mut self,
        from: impl Into<Operand>,
        bytes: u8,
        base: impl Into<Operand>,
        offset: i64,
    ) {
        self.0.push(Step::Store {
            from: from.into(),
            bytes,
            base: base.into(),
            offset,
        });
    }

    /// A load or a store, which most instruction sets tell apart by one bit.
    pub fn transfer(
        &mut self,
        is_load: bool,
        register: Register,
        bytes: u8,
        base: impl Into<Operand>,
        offset: i64,
    ) {
        match is_load {
            true => self.load(register, bytes, base, offset),
            false => self.store(register, bytes, base, offset),
        }
    }

    /// An indirect jump or call.
    pub fn leave<T>(
        &mut self,
        is_call: bool,
        base: impl Into<Operand>,
        offset: impl Into<Operand>,
    ) -> Option<T> {
        self.compute(TARGET, Operation::Add, base, offset);
        self.0.extend(is_call.then_some(Step::Call));
        None
    }

    /// Replaces the high half of a register.
    pub fn set_high_half(&mut self, register: Register, half: u32) {
        self.compute(register, Operation::And, register, 0xFFFF_i64);
        self.compute(
            register,
            Operation::Or,
            register,
            i64::from((half << 16) as i32),
        );
    }

    /// Control does not reach the next instruction as it is, so this gives `None`.
    pub fn call<T>(&mut self) -> Option<T> {
        self.0.push(Step::Call);
        None
    }
}

/// `width` bits of `word`, from bit `low` up.
pub fn bits(word: u32, low: u32, width: u32) -> u32 {
    (word >> low) & ((1 << width) - 1)
}

/// A number of `width` bits, with its sign.
pub fn signed(number: u32, width: u32) -> i64 {
    i64::from((number << (32 - width)) as i32 >> (32 - width))
}
