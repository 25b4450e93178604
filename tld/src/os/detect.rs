//! Which system a program is for.

use std::rc::Rc;

use super::{Kernel, rtems};
use crate::config::Tracer;
use crate::error::{Error, Result};
use crate::program::Program;
use crate::target::board::Board;
use crate::target::{System, Target};

impl Target {
    /// `board` is the one that the user named, if any.
    pub fn of(program: &Program, board: Option<Board>, tracer: &Tracer) -> Result<Self> {
        let options = &tracer.options;
        let cpu = program.cpu.clone();
        let place = options.board.as_ref().and_then(|name| name.place.as_ref());
        let (system, mut board) = match board {
            board if options.rtems_bsp.is_some() || program.defines("_Per_CPU_Information") => (
                System::Rtems,
                board.or_else(|| Board::of_rtems(|symbol| program.defines(symbol))),
            ),
            Some(board) if !board.is_linux() => (System::Bare, Some(board)),
            _ if cpu.runs_linux() => (System::Linux, Board::built_in().find(Board::is_linux)),
            // Such a generator needs no clock from us.
            _ if tracer.custom_generator().is_some() => (System::Bare, None),
            _ => {
                return Err(Error::new(
                    "this program is not for Linux on a PC, and no board says where its clock is",
                )
                .at(place)
                .help(Board::advice()));
            }
        };
        if system == System::Rtems && tracer.custom_generator().is_none() {
            rtems::check_version(program)?;
        }
        let fits = |board: &Board| match &board.cpu {
            Some(name) => name == cpu.name(),
            None => system != System::Bare || !cpu.runs_linux(),
        };
        if let Some((name, _)) = options
            .board
            .as_ref()
            .zip(board.as_ref())
            .filter(|(_, board)| !fits(board))
        {
            return Err(Error::new(format!(
                "the board `{}` has another CPU than this program is for",
                name.value
            ))
            .at(place)
            .help("name the right board or a TOML file for yours, or compile for this one"));
        }
        let kernel = match system {
            System::Linux => None,
            System::Bare => Kernel::find(tracer, program, board.as_mut()),
            System::Rtems => Kernel::find(tracer, program, None),
        };
        Ok(Self {
            system,
            cpu,
            board,
            kernel: kernel.map(Rc::new),
        })
    }
}
