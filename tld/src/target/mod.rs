//! Boards, RTEMS BSPs, and the choice of compiler and Rust target.

pub mod board;
pub mod flags;
pub mod rtems;
pub mod rust;
pub mod toolchain;

use self::board::Board;
use crate::config::Tracer;
use crate::error::{Error, Result};
use crate::program::{Arch, Cpu, Program};

/// What the traced program runs on.
#[derive(Clone, Debug)]
pub struct Target {
    pub system: System,
    pub cpu: Cpu,
    /// An RTEMS BSP that no simulator is known for has none.
    pub board: Option<Board>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum System {
    Linux,
    Rtems,
    Bare,
}

/// In every image of RTEMS's BSPs for LEON3 and its successors, with or without a clock driver.
pub const RTEMS_LEON3_SYMBOL: &str = "LEON3_Cpu_Index";

impl Target {
    /// `board` is the one that the user named, if any.
    pub fn of(program: &Program, board: Option<Board>, tracer: &Tracer) -> Result<Self> {
        let options = &tracer.options;
        let cpu = program.cpu.clone();
        let named = |name: &str| Board::load(&name.to_owned().into()).map(Some);
        let place = options.board.as_ref().and_then(|name| name.place.as_ref());
        let (system, board) = match board {
            board if options.rtems_bsp.is_some() || program.defines("_Per_CPU_Information") => {
                match board {
                    None if program.defines(RTEMS_LEON3_SYMBOL) => (System::Rtems, named("leon3")?),
                    board => (System::Rtems, board),
                }
            }
            Some(board) if !board.is_linux() => (System::Bare, Some(board)),
            _ if cpu.arch == Arch::X86_64 => (System::Linux, named(board::LINUX)?),
            // Such a generator needs no clock from us.
            _ if tracer.custom_generator().is_some() => (System::Bare, None),
            _ => {
                return Err(Error::new(
                    "this program is not for x86-64 Linux, and no board says where its clock is",
                )
                .at(place)
                .help(
                    "give --board leon3, mps2-an385, riscv32-virt, or a TOML file for your own",
                ));
            }
        };
        let misfit = options
            .board
            .as_ref()
            .filter(|name| match name.value.as_str() {
                "leon3" => cpu.arch != Arch::Sparc,
                "mps2-an385" => !cpu.is_cortex_m(),
                "riscv32-virt" => cpu.arch != Arch::RiscV || cpu.is_64,
                _ => system == System::Bare && cpu.arch == Arch::X86_64,
            });
        if let Some(name) = misfit {
            return Err(Error::new(format!(
                "the board `{}` has another CPU than this program is for",
                name.value
            ))
            .at(place)
            .help("name the right board or a TOML file for yours, or compile for this one"));
        }
        Ok(Self { system, cpu, board })
    }
}
