//! The fault that ended a Linux program, as its handler saw it.

use signal_hook::low_level::signal_name;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signal {
    pub number: i32,
    /// The kernel's `si_code` and `si_addr`.
    code: i32,
    accessed: u64,
    instruction: u64,
    /// The instruction's address in the ELF, or zero if it is not in the traced image.
    in_elf: u64,
}

impl Signal {
    pub(super) fn read(bytes: &[u8]) -> Option<Self> {
        let words: [[u8; 8]; 5] = bytes.as_chunks().0.try_into().ok()?;
        let [number, code, accessed, instruction, in_elf] = words.map(u64::from_le_bytes);
        Some(Self {
            number: number as i32,
            code: code as i32,
            accessed,
            instruction,
            in_elf,
        })
    }

    /// How the run ended. `place` words an address of the ELF.
    pub fn describe(&self, place: impl FnOnce(u64) -> String) -> String {
        let name = signal_name(self.number).unwrap_or("a signal");
        let at = match self.in_elf {
            _ if self.code <= 0 => {
                return format!("the program was killed by {name}, which was sent to it");
            }
            0 => format!("{:#x}, outside the program's own code", self.instruction),
            address => place(address),
        };
        format!("the program was killed by {name} at {at}: {}", self.cause())
    }

    /// The numbers are those of the traced program's Linux, whatever this machine is.
    fn cause(&self) -> String {
        const SIGILL: i32 = 4;
        const SIGBUS: i32 = 7;
        const SIGFPE: i32 = 8;
        const SIGSEGV: i32 = 11;
        const SI_KERNEL: i32 = 0x80;
        let address = self.accessed;
        match (self.number, self.code) {
            (SIGSEGV, 1) => format!("nothing is mapped at {address:#x}"),
            (SIGSEGV, 2) => format!("the page at {address:#x} forbids the access"),
            (SIGBUS, 1) => "misaligned access".into(),
            (SIGBUS, 2) => format!("no file or memory lies behind {address:#x}"),
            (SIGSEGV | SIGBUS, SI_KERNEL) => "protection fault, as from a wild address".into(),
            (SIGFPE, 1) => "integer division by zero, or its overflow".into(),
            (SIGFPE, 3..=7) => "floating-point exception".into(),
            (SIGILL, 1..=2) => "illegal instruction".into(),
            (_, code) => format!("code {code}"),
        }
    }
}
