//! A Cortex-M board with a debug probe: QEMU runs the firmware, `tests/chip.py` gives its RAM a
//! debug port, and a real debug server stands in front of that. All is on loopback.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Background, Program, Running, Target, eventually, repository};

/// Where QEMU can share the board's RAM.
pub const RAM: &str = "0x21000000";
/// Where firmware may leave the registers that the model is to show. `tests/chip.py` has the layout.
pub const CORE: &str = "0x21FFF000";

/// Moves a program for the MPS2 to [`RAM`].
pub fn in_shared_ram(program: Program) -> Program {
    program.with_script(|script| script.replace("0x20000000", RAM))
}

pub struct Chip {
    folder: PathBuf,
    pub qemu: Background,
    processes: Vec<Background>,
}

pub struct Ports {
    pub gdb: String,
    pub tcl: String,
}

impl Chip {
    /// The console is QEMU's standard input and output.
    pub fn start(elf: &Path) -> Self {
        let folder = elf.parent().unwrap().to_owned();
        let ram = fs::File::create(folder.join("ram")).unwrap();
        ram.set_len(16 << 20).unwrap();
        let mut flash = Target::Mps2.tool("objcopy");
        flash
            .args(["-O", "binary"])
            .arg(elf)
            .arg(folder.join("flash"))
            .succeeds();
        let mut qemu = Command::new("qemu-system-arm");
        let options = "-M mps2-an385,memory-backend=ram -semihosting -icount shift=0 -display none \
            -object memory-backend-file,id=ram,share=on,size=16M,mem-path=ram \
            -monitor none -nic none -serial stdio -kernel";
        qemu.current_dir(&folder)
            .args(options.split_whitespace())
            .arg(elf);
        Self {
            qemu: Background::start(&mut qemu),
            folder,
            processes: Vec::new(),
        }
    }

    /// `commands` follow OpenOCD's `init`.
    pub fn openocd(&mut self, commands: &str) -> Ports {
        let setup = format!(
            "bindto 127.0.0.1; gdb_port 0; tcl_port 0; telnet_port disabled
             adapter driver remote_bitbang; remote_bitbang host 127.0.0.1; remote_bitbang port {}
             jtag newtap chip cpu -irlen 4; dap create chip.dap -chain-position chip.cpu
             target create chip.cpu cortex_m -dap chip.dap; init; {commands}",
            self.model("jtag")
        );
        self.processes.push(Background::start(
            Command::new("openocd").args(["-c", &setup]),
        ));
        Ports {
            gdb: self.port_for("gdb"),
            tcl: self.port_for("tcl"),
        }
    }

    /// Where OpenOCD has said that it listens for connections of that `kind`.
    pub fn port_for(&self, kind: &str) -> String {
        let (server, ending) = (
            self.processes.last().unwrap(),
            format!(" for {kind} connections"),
        );
        server.wait_for(&ending);
        let said = server.stderr();
        let port = said
            .split(&ending)
            .next()
            .unwrap()
            .rsplit(' ')
            .next()
            .unwrap();
        format!("127.0.0.1:{port}")
    }

    /// The address of its GDB server.
    pub fn pyocd(&mut self) -> String {
        format!("127.0.0.1:{}", self.model("pyocd"))
    }

    pub fn stop_at_breakpoint(&self) {
        fs::write(self.folder.join("state"), "breakpoint").unwrap();
        self.comes_to_be("halted");
    }

    pub fn state(&self) -> String {
        fs::read_to_string(self.folder.join("state")).unwrap()
    }

    #[track_caller]
    pub fn comes_to_be(&self, state: &str) {
        assert!(
            eventually(|| self.state() == state),
            "the core is not {state}"
        );
    }

    fn model(&mut self, kind: &str) -> String {
        let mut python = Command::new("python3");
        python
            .env("PYTHONPATH", repository("target/python"))
            .current_dir(&self.folder);
        python
            .arg(repository("tests/chip.py"))
            .args([kind, "flash", "ram", "state"]);
        let model = Background::start(&mut python);
        model.wait_for("\n");
        let port = model.stdout().trim().to_owned();
        assert!(
            port.parse::<u16>().is_ok(),
            "{}; run ci/install",
            model.stderr()
        );
        self.processes.push(model);
        port
    }
}
