//! Where arguments and results lie in a function's own code.

use std::ops::Range;

use super::{Register, Steps};
use crate::abi::{TypeTable, Value};
use crate::schema::TypeId;

/// How values are followed through a CPU's registers.
pub trait Values {
    /// `None` if no value can be located.
    fn places(&self) -> Option<Places>;
    /// Adds the steps of the instruction that starts `code`, and gives the distance to the next.
    /// `address` has the bits that name the instruction set. A conditional branch is not taken.
    /// `None` ends the run: at a jump, a call or an instruction that is not understood.
    fn step(&self, code: &[u8], address: u64, steps: &mut Steps) -> Option<u64>;
    /// Where the C convention leaves a result at the return. It is empty if that is not sure.
    fn result(&self, returned: Returned<'_>, types: &TypeTable) -> Value;
}

#[derive(Clone, Copy)]
pub struct Returned<'a> {
    pub ty: TypeId,
    pub is_variadic: bool,
    /// The compiler's flags, if DWARF has them.
    pub flags: Option<&'a str>,
}

/// The places in which any compiler may pass a value. It does not say which value goes where.
#[derive(Debug)]
pub struct Places {
    pub stack_pointer: Register,
    /// From the stack pointer at a function's entry to DWARF's frame address.
    pub call_frame: i64,
    /// From there to the first argument on the stack.
    pub first_on_stack: i64,
    /// GCC gives wrong stack offsets for structs once an argument is split between registers and stack.
    pub split_shifts_structs: bool,
    /// In the order in which they are taken.
    pub integer_arguments: &'static [Register],
    pub float_arguments: Range<Register>,
    pub integer_results: [Register; 2],
    /// Registers that are each two others, and the first of those others.
    pub pairs: Option<(Range<Register>, Register)>,
    /// Whether compilers move the stack pointer for each call, and not only in the prologue.
    pub pushes_arguments: bool,
}

impl Places {
    pub fn is_argument(&self, register: Register) -> bool {
        self.integer_arguments.contains(&register) || self.float_arguments.contains(&register)
    }
}
