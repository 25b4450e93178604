//! Starting QEMU, halted and under our control.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::thread::{self, JoinHandle};

use super::memory_at_exit::MemoryAtExit;
use super::resets::Resets;
use super::{Ending, gdb, interrupt};
use crate::error::{Error, Result, Warning};
use crate::target::board::{Board, Ram, Simulator};

/// QEMU's command line. Our defaults give way to options from the board or the user.
pub struct Invocation {
    words: Vec<OsString>,
    /// The machine's main memory, if it can be kept in a file.
    pub ram: Option<Ram>,
}

impl Invocation {
    pub fn new(simulator: &Simulator, extra: &[OsString], elf: &Path, cpus: u32) -> Self {
        let words = simulator
            .command
            .iter()
            .map(OsString::from)
            .chain(extra.iter().cloned());
        let mut this = Self {
            words: words.collect(),
            ram: None,
        };
        this.ram = this.main_memory(simulator);
        this.default("-kernel", elf);
        // QEMU cannot count instructions while CPUs run side by side.
        if !this
            .values("-accel")
            .any(|value| value.contains("thread=multi"))
        {
            this.default("-icount", "shift=0");
        }
        this.default("-display", "none");
        this.default("-monitor", "none");
        this.default("-nic", "none");
        if cpus > 1 && !this.has("-smp") {
            this.default("-smp", most_cpus(simulator, cpus).to_string());
        }
        // `-nographic` would claim our standard input and output a second time.
        this.words.retain(|word| word != "-nographic");
        this.default("-serial", "stdio");
        if this.has_semihosting()
            && !this
                .values("-semihosting-config")
                .any(|value| value.contains("chardev="))
        {
            // By default, QEMU prints the semihosting console on standard error.
            this.add([
                "-chardev",
                "file,id=tld-semihosting,path=/dev/stdout,append=on",
            ]);
            this.add(["-semihosting-config", "chardev=tld-semihosting"]);
        }
        this
    }

    pub fn has_semihosting(&self) -> bool {
        self.has("-semihosting") || self.has("-semihosting-config")
    }

    pub fn add<const N: usize>(&mut self, words: [&str; N]) {
        self.words.extend(words.map(OsString::from));
    }

    pub fn start(mut self) -> Result<(Qemu, UnixStream)> {
        let program = self.words.remove(0);
        self.spawn(&program).map_err(|reason| {
            let error = Error::io("start", Path::new(&program), reason);
            error.help("install QEMU; Debian has it in a package of the program's name, or else in qemu-system-misc")
        })
    }

    /// The sockets and the memory file are inherited, so that no file is left if tld is killed.
    fn spawn(mut self, program: &OsStr) -> io::Result<(Qemu, UnixStream)> {
        let (stub, their_stub) = self.socket("tld-gdb")?;
        stub.set_read_timeout(Some(gdb::POLL))?;
        self.add(["-gdb", "chardev:tld-gdb", "-S"]);
        let (monitor, their_monitor) = self.socket("tld-qmp")?;
        self.add(["-mon", "chardev=tld-qmp,mode=control"]);
        let mut inherited = vec![their_stub.as_raw_fd(), their_monitor.as_raw_fd()];
        let ram = self
            .ram
            .map(|ram| tempfile::tempfile().map(|file| (ram, file)))
            .transpose()?;
        if let Some((Ram { size, .. }, file)) = &ram {
            file.set_len(*size)?;
            inherited.push(file.as_raw_fd());
            let backend = format!("memory-backend-file,id=tld-ram,share=on,size={size}");
            self.add([
                "-object",
                &format!("{backend},mem-path=/dev/fd/{}", file.as_raw_fd()),
            ]);
            self.add(["-machine", "memory-backend=tld-ram"]);
        }

        let mut command = Command::new(program);
        command
            .args(&self.words)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        // In a group of its own it does not get Ctrl-C, so the trace can be saved before it ends.
        command.process_group(0);
        interrupt::tie_to_us(&mut command);
        // SAFETY: only system calls, which are safe between fork and exec, with valid arguments.
        unsafe {
            command.pre_exec(move || {
                for &descriptor in &inherited {
                    libc::fcntl(descriptor, libc::F_SETFD, 0);
                }
                // QEMU aborts when the CPU locks up, which is no reason to dump its core.
                libc::setrlimit(
                    libc::RLIMIT_CORE,
                    &libc::rlimit {
                        rlim_cur: 0,
                        rlim_max: 0,
                    },
                );
                Ok(())
            });
        }
        let mut child = command.spawn()?;
        let messages = child
            .stderr
            .take()
            .map(|messages| thread::spawn(|| relay(messages)));
        Ok((
            Qemu {
                child,
                ram,
                messages,
                monitor: Some(monitor),
                watcher: None,
                memory_at_exit: None,
            },
            stub,
        ))
    }

    /// Our end of a new character device, and the end that QEMU must inherit.
    fn socket(&mut self, id: &str) -> io::Result<(UnixStream, UnixStream)> {
        let (ours, theirs) = UnixStream::pair()?;
        let device = format!("socket,id={id},fd={}", theirs.as_raw_fd());
        self.add(["-chardev", &device]);
        Ok((ours, theirs))
    }

    fn has(&self, option: &str) -> bool {
        self.words.iter().any(|word| word == option)
    }

    fn values(&self, option: &str) -> impl Iterator<Item = &str> {
        let pairs = self.words.windows(2).filter(move |pair| pair[0] == option);
        pairs.filter_map(|pair| pair[1].to_str())
    }

    fn default(&mut self, option: &str, value: impl AsRef<OsStr>) {
        if !self.has(option) {
            self.words.extend([option.into(), value.as_ref().into()]);
        }
    }

    /// The board's `simulator.ram`, or else that of a built-in board with the same QEMU machine.
    fn main_memory(&self, simulator: &Simulator) -> Option<Ram> {
        let machine = self.values("-M").chain(self.values("-machine")).next();
        let machine = machine.and_then(|machine| machine.split(',').next());
        let program = Path::new(&simulator.command[0]).file_name()?;
        let mut known = Board::built_in().filter_map(|board| board.simulator);
        let same = known
            .find(|known| *known.command[0] == *program && Some(&*known.command[2]) == machine);
        let mut ram = simulator.ram.or(same.and_then(|known| known.ram))?;
        if let Some(size) = self.values("-m").last() {
            let (number, shift) = match size.strip_suffix(['G', 'g']) {
                Some(number) => (number, 30),
                None => (size.trim_end_matches(['M', 'm']), 20),
            };
            ram.size = number.parse::<u64>().ok()?.checked_mul(1 << shift)?;
        }
        Some(ram)
    }
}

/// `wanted`, or as many CPUs as QEMU says that the machine can have when it refuses that number.
fn most_cpus(simulator: &Simulator, wanted: u32) -> u32 {
    let mut probe = Command::new(&simulator.command[0]);
    probe
        .args(&simulator.command[1..])
        .args(["-smp", &wanted.to_string()]);
    probe.args("-S -display none -nic none -serial none -monitor stdio".split(' '));
    probe
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    interrupt::tie_to_us(&mut probe);
    let refusal = probe.spawn().and_then(|mut child| {
        // This fails if QEMU has already exited over `-smp`.
        let _ = child
            .stdin
            .as_mut()
            .map(|monitor| monitor.write_all(b"quit\n"));
        child.wait_with_output()
    });
    let refusal = refusal.map(|output| output.stderr).unwrap_or_default();
    let refusal = String::from_utf8_lossy(&refusal);
    let line = refusal.lines().find(|line| line.contains("max CPUs"));
    let Some(most) = line.and_then(|line| line.rsplit(' ').next()?.parse().ok()) else {
        return wanted;
    };
    Warning::new(format!(
        "the image has rings for {wanted} CPUs, but this QEMU's machine has {most}"
    ))
    .warn();
    most
}

/// It is killed when this is dropped.
pub struct Qemu {
    child: Child,
    ram: Option<(Ram, File)>,
    messages: Option<JoinHandle<Option<Ending>>>,
    monitor: Option<UnixStream>,
    /// The thread of [`MemoryAtExit::watch`], and then what it read.
    pub watcher: Option<JoinHandle<Option<MemoryAtExit>>>,
    pub memory_at_exit: Option<MemoryAtExit>,
}

impl Qemu {
    pub fn process(&self) -> u32 {
        self.child.id()
    }

    pub fn console(&mut self) -> (ChildStdin, ChildStdout) {
        self.child
            .stdin
            .take()
            .zip(self.child.stdout.take())
            .expect("the console is taken once")
    }

    pub fn watch_resets(&mut self) -> io::Result<Resets> {
        Resets::watch(self.monitor.take().expect("the monitor is taken once"))
    }

    /// Reads main memory, even after QEMU has ended.
    pub fn read(&self, address: u64, into: &mut [u8]) -> io::Result<()> {
        let (ram, file) = self.ram.as_ref().ok_or(io::ErrorKind::NotFound)?;
        file.read_exact_at(into, address.wrapping_sub(ram.address))
    }

    /// Waits for it to end by itself. Also gives the reason, if it has said one.
    pub fn wait(&mut self) -> io::Result<(ExitStatus, Option<Ending>)> {
        // The watcher goes first, as `wait` would take the ptrace stops that it is waiting for.
        if let Some(watcher) = self.watcher.take() {
            self.memory_at_exit = watcher.join().expect("the watcher does not panic");
        }
        let status = self.child.wait()?;
        Ok((
            status,
            self.messages
                .take()
                .and_then(|messages| messages.join().ok()?),
        ))
    }

    pub fn kill(&mut self) {
        // Once it has been waited for, its process number may belong to another.
        if self.messages.is_some() {
            // SAFETY: `killpg` touches no memory of ours. The group covers a script around QEMU.
            unsafe { libc::killpg(self.child.id() as i32, libc::SIGKILL) };
            let _ = self.wait();
        }
    }
}

impl Drop for Qemu {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Passes QEMU's messages on, and gives the ending that they tell of.
fn relay(messages: ChildStderr) -> Option<Ending> {
    let mut ending = None;
    for line in BufReader::new(messages)
        .split(b'\n')
        .map_while(io::Result::ok)
    {
        let text = String::from_utf8_lossy(&line);
        let signal = text.split_once(": terminating on signal ");
        if let Some(reason) = text.strip_prefix("qemu: fatal: ") {
            ending = Some(Ending::Faulted(reason.trim().to_owned()));
        } else if let Some(signal) =
            signal.and_then(|(_, rest)| rest.split(' ').next()?.parse::<i8>().ok())
        {
            // QEMU exits with 0 after such a signal, which would pass for the firmware's success.
            ending = Some(Ending::Killed(signal.into()));
        } else if !text.ends_with(" has no peer") {
            // That warning only follows from our `-nic none`.
            let _ = io::stderr().write_all(&[&line[..], b"\n"].concat());
        }
    }
    ending
}
