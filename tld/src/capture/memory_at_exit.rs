//! Reading guest memory that QEMU does not share, in the moment that QEMU ends.
//!
//! However a process under `ptrace` ends, even by `SIGKILL`, the kernel stops it once more while its
//! memory is still there.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use super::gdb::Gdb;
use super::ptrace::{Request, next_stop, ptrace};
use super::rings::Layout;

/// Stretches of guest memory, by address.
pub struct MemoryAtExit(Vec<(u64, Vec<u8>)>);

/// A stretch of guest memory, and its address in QEMU.
type Part = (Range<u64>, u64);

impl MemoryAtExit {
    /// Starts a thread that ends when `process` does. `None` where `ptrace` is forbidden, or the
    /// process is only a script around QEMU.
    pub fn watch(
        process: u32,
        stub: &mut Gdb<UnixStream>,
        layout: &Layout<'_>,
    ) -> Option<JoinHandle<Option<Self>>> {
        let memory = File::open(format!("/proc/{process}/mem")).ok()?;
        let (config, mut identity) = (layout.config?, [0; 4]);
        stub.read(config, &mut identity).ok()?;
        if read(&memory, &locate(stub, &(config..config + 4))?)? != identity {
            return None;
        }
        let parts = layout.parts().into_iter().filter(|part| !part.is_empty());
        let parts: Vec<Part> = parts
            .map(|part| locate(stub, part))
            .collect::<Option<_>>()?;

        let (tell, has_seized) = mpsc::channel();
        // Only the thread that has seized a process can resume it.
        let watcher = thread::spawn(move || {
            let process = process as i32;
            ptrace(Request::Seize, process, libc::PTRACE_O_TRACEEXIT).ok()?;
            tell.send(()).ok()?;
            follow_to_exit(process)?;
            let copy = |part: &Part| Some((part.0.start, read(&memory, part)?));
            let copy_all = || parts.iter().map(copy).collect::<Option<Vec<_>>>();
            // A CPU's thread may run on for a moment after the main one, so wait for two equal copies.
            let (mut before, mut after) = (None, copy_all());
            while before != after {
                before = std::mem::replace(&mut after, copy_all());
            }
            let _ = ptrace(Request::Detach, process, 0);
            after.map(Self)
        });
        has_seized.recv().ok().map(|()| watcher)
    }

    /// Fills `into` with one of the layout's parts.
    pub fn read(&self, address: u64, into: &mut [u8]) -> io::Result<()> {
        let mut parts = self.0.iter();
        let part = parts.find(|(start, bytes)| (*start, bytes.len()) == (address, into.len()));
        into.copy_from_slice(&part.ok_or(io::ErrorKind::NotFound)?.1);
        Ok(())
    }
}

fn locate(stub: &mut Gdb<UnixStream>, guest: &Range<u64>) -> Option<Part> {
    let mut host_address = |address: u64| {
        let answer = stub.monitor(&format!("gpa2hva {address:#x}")).ok()?;
        u64::from_str_radix(answer.rsplit_once(" is 0x")?.1.trim(), 16).ok()
    };
    let (first, last) = (host_address(guest.start)?, host_address(guest.end - 1)?);
    (last.wrapping_sub(first) == guest.end - 1 - guest.start).then(|| (guest.clone(), first))
}

fn read(memory: &File, (guest, host): &Part) -> Option<Vec<u8>> {
    let mut bytes = vec![0; (guest.end - guest.start) as usize];
    memory.read_exact_at(&mut bytes, *host).ok().map(|()| bytes)
}

/// Passes signals on. `None` if the process ended with no last stop.
fn follow_to_exit(process: i32) -> Option<()> {
    loop {
        // This fails only if it has just been killed, which the next stop tells.
        let _ = match next_stop(process)? {
            (libc::PTRACE_EVENT_EXIT, _) => return Some(()),
            (0, signal) => ptrace(Request::Continue, process, signal),
            (_, libc::SIGTRAP) => ptrace(Request::Continue, process, 0),
            _ => ptrace(Request::Listen, process, 0),
        };
    }
}
