//! Taking a trace from a live target, through its GDB server.

use std::io;
use std::net::TcpStream;

use indicatif::{ProgressBar, ProgressStyle};

use super::assemble::Assembler;
use super::file::TraceFile;
use super::gdb::Gdb;
use super::gdb_servers::Server;
pub use super::gdb_servers::State;
use super::halted::Inspector;
use super::rings::{Layout, Snapshot};
use super::{Ending, Image, Output, interrupt, tcp};
use crate::error::{Error, Result, Warning, say};

/// How much is read between two looks for Ctrl-C.
const STEP_BYTES: usize = 4096;

/// The target is left as `leave` says, or else as it was found, even if this fails.
pub fn dump(image: &Image, server: &str, leave: Option<State>, output: Output) -> Result<()> {
    if image.schema()?.rings.cpus == 0 {
        return Err(Error::new(format!(
            "`{}` is a Linux program, whose rings have no fixed address",
            image.path.display()
        ))
        .help("set TLD_OUTPUT when it starts, or give `--memory` its core file"));
    }
    let layout = Layout::of(image)?;
    let stream = tcp::connect(server).map_err(|reason| {
        Error::new(format!("cannot connect to `{server}`: {reason}"))
            .help("start the GDB server, and give its HOST:PORT; OpenOCD's is localhost:3333")
    })?;
    interrupt::catch();
    let failed = |reason| {
        Error::new(format!(
            "cannot read the target through `{server}`: {reason}"
        ))
        .help("check that the server has a target, and that no debugger is connected to it")
    };
    let mut gdb = Gdb::connect(stream).map_err(failed)?;
    let kind = Server::identify(&mut gdb).map_err(failed)?;
    let found = kind.found(&mut gdb).map_err(failed)?;
    let copied = copy(&mut gdb, &layout);
    let fault = copied.is_ok().then(|| fault(&mut gdb, image)).flatten();
    kind.leave(&mut gdb, found, leave);
    drop(gdb);

    let (snapshot, is_loaded) = copied.map_err(failed)?;
    if !snapshot.is_ours() {
        if !is_loaded {
            return Err(image.mismatch("the target", None));
        }
        Warning::new("the target has recorded nothing yet").warn();
    }
    let mut assembler = Assembler::new(TraceFile::start(output, image, Some(0))?);
    snapshot.save(&mut assembler)?;
    let Some(fault) = fault.filter(|_| is_loaded) else {
        return assembler.finish("the trace was taken from a halted target");
    };
    let note = Ending::Faulted(fault).note();
    say(&note);
    assembler.finish(&note)
}

/// The fault that the target is handling. A server that cannot tell still gives its trace.
fn fault(gdb: &mut Gdb<TcpStream>, image: &Image) -> Option<String> {
    const CURRENT_THREAD: &str = "0";
    let mut inspector = Inspector::of_board(image);
    let registers = inspector.registers(gdb, CURRENT_THREAD).ok()?;
    inspector.fault(&registers, gdb).ok()?
}

/// Gives the rings, and whether the target's program is this image.
fn copy<'a>(gdb: &mut Gdb<TcpStream>, layout: &'a Layout<'a>) -> io::Result<(Snapshot<'a>, bool)> {
    let style = ProgressStyle::with_template("reading {wide_bar} {bytes}/{total_bytes}");
    let progress = ProgressBar::new(layout.blocks.end - layout.blocks.start)
        .with_style(style.expect("the template is valid"));
    let snapshot = layout.read(|address, into| {
        for (piece, address) in into
            .chunks_mut(STEP_BYTES)
            .zip((address..).step_by(STEP_BYTES))
        {
            if interrupt::caught().is_some() {
                return Err(io::ErrorKind::Interrupted.into());
            }
            gdb.read(address, piece)?;
            progress.inc(piece.len() as u64);
        }
        Ok(())
    });
    progress.finish_and_clear();
    let snapshot = snapshot?;
    let is_loaded = layout.is_loaded(|address, into| gdb.read(address, into));
    Ok((snapshot, is_loaded.unwrap_or(false)))
}
